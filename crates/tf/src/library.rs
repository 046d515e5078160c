//! The functions and ops that a model defines, decoded when they are asked for.

use std::cell::{OnceCell, RefCell};

use bytes::Bytes;
use litemill_ir::{Error, Result};
use rustc_hash::FxHashMap;

use crate::proto::{self, FunctionDef, FunctionDefLibrary, FunctionHead, OpList};
use crate::registry::{self, OpFacts};

pub struct Library {
    functions: FxHashMap<String, Function>,
    /// A SavedModel's encoded list of the ops that it uses.
    op_list: Bytes,
    listed_ops: OnceCell<FxHashMap<String, String>>,
    /// The rows of TensorFlow's own ops that have been looked up, which happens for every edge in a function.
    builtins: RefCell<FxHashMap<String, OpFacts<'static>>>,
}

struct Function {
    encoded: Bytes,
    columns: OnceCell<String>,
}

impl Library {
    pub fn new(library: Option<FunctionDefLibrary>, op_list: Bytes) -> Result<Self> {
        let functions = library.unwrap_or_default().function.into_iter().map(|encoded| {
            let name = proto::decode::<FunctionHead>(&encoded)?.signature.unwrap_or_default().name;
            Ok((name, Function { encoded, columns: OnceCell::new() }))
        });
        Ok(Self {
            functions: functions.collect::<Result<_>>()?,
            op_list,
            listed_ops: OnceCell::new(),
            builtins: RefCell::default(),
        })
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub fn function(&self, name: &str) -> Result<FunctionDef> {
        let missing = || Error::new(format!("the model calls the function `{name}`, but does not define it"));
        proto::decode(&self.functions.get(name).ok_or_else(missing)?.encoded)
    }

    /// The facts on `op`, which may be TensorFlow's, a function, or a custom op that the model describes.
    pub fn facts(&self, op: &str) -> Option<OpFacts<'_>> {
        if let Some(&facts) = self.builtins.borrow().get(op) {
            return Some(facts);
        }
        if let Some(facts) = OpFacts::builtin(op) {
            self.builtins.borrow_mut().insert(op.into(), facts);
            return Some(facts);
        }
        let columns = match self.functions.get(op) {
            Some(function) => function.columns.get_or_init(|| {
                // A function that does not decode is reported when it is imported.
                registry::columns(&self.function(op).unwrap_or_default().signature.unwrap_or_default())
            }),
            None => self.listed_ops().get(op)?,
        };
        Some(OpFacts::parse(columns))
    }

    fn listed_ops(&self) -> &FxHashMap<String, String> {
        self.listed_ops.get_or_init(|| {
            let list: OpList = proto::decode(&self.op_list).unwrap_or_default();
            list.op.iter().map(|op| (op.name.clone(), registry::columns(op))).collect()
        })
    }
}
