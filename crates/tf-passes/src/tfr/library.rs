//! The definitions and declarations of operators, by name.

use litemill_ir::{Attr, Attrs, Function, Graph, Name, Region, Result, ensure};
use litemill_mlir::{TFR_ARGUMENTS, TFR_RESULTS};
use rustc_hash::FxHashMap;

/// Whether `function` was written as a `tfr.func`.
pub fn is_tfr(function: &Function) -> bool {
    function.attributes.get(TFR_ARGUMENTS).is_some()
}

/// An argument or a result of a `tfr.func`.
pub(super) enum Parameter {
    /// `derives` names the attributes that its type and, of a list, its length give.
    Data {
        is_list: bool,
        derives: Vec<Name>,
    },
    Attribute {
        name: Name,
        default: Option<Attr>,
    },
}

impl Parameter {
    fn all(function: &Function, key: &str) -> Result<Vec<Self>> {
        let one = |facts: Attrs| {
            Ok(match facts.optional("tfr.name")? {
                Some(name) => Self::Attribute { name, default: facts.get("tfr.default").cloned() },
                None => Self::Data { is_list: facts.required("tfr.is_list")?, derives: facts.required("tfr.derives")? },
            })
        };
        function.attributes.required::<Vec<Attrs>>(key)?.into_iter().map(one).collect()
    }
}

pub(super) struct Signature {
    pub name: Name,
    pub arguments: Vec<Parameter>,
    pub results: Vec<Parameter>,
    pub body: Region,
}

pub(super) struct Library<'g> {
    pub g: &'g Graph,
    definitions: FxHashMap<String, Signature>,
    declarations: FxHashMap<String, Signature>,
    /// TensorFlow's own operators.
    builtins: FxHashMap<String, &'static str>,
}

/// What the spellings of one operator have in common: `tf.Addons>Mish`, `tf__addons_mish`, `tf__addons_mish_`.
fn key(name: &str) -> String {
    let bare = name.strip_prefix("tf.").or(name.strip_prefix("tf__")).unwrap_or(name);
    bare.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl<'g> Library<'g> {
    pub fn new(g: &'g Graph) -> Result<Self> {
        let (mut definitions, mut declarations, mut builtins) =
            <(FxHashMap<_, _>, FxHashMap<_, _>, FxHashMap<_, _>)>::default();
        for function in g.functions().iter().filter(|function| is_tfr(function)) {
            let (arguments, results) =
                (Parameter::all(function, TFR_ARGUMENTS)?, Parameter::all(function, TFR_RESULTS)?);
            let (name, body) = (function.name.clone(), function.body);
            ensure!(arguments.len() == g.arguments(body).len(), "`@{name}` does not describe each of its arguments");
            let is_declaration = function.attributes.get("tfr.is_declaration").is_some() || name.ends_with('_');
            let table = if is_declaration { &mut declarations } else { &mut definitions };
            let earlier = table.insert(key(&name), Signature { name, arguments, results, body });
            ensure!(earlier.is_none(), "`@{}` is the second function for its operator", function.name);
        }
        for name in litemill_tf::dialect::operator_names() {
            builtins.entry(key(name)).or_insert(name);
        }
        Ok(Self { g, definitions, declarations, builtins })
    }

    /// Whether the foreign operator `name` has a definition.
    pub fn defines(&self, name: &str) -> bool {
        name.starts_with("tf.") && self.definition(name).is_some()
    }

    pub fn definition(&self, name: &str) -> Option<&Signature> {
        self.definitions.get(&key(name))
    }

    pub fn declaration(&self, name: &str) -> Option<&Signature> {
        self.declarations.get(&key(name))
    }

    /// The foreign operator that a call of `callee` is, if it has no definition: one of TensorFlow's, or a declared one.
    pub fn operator(&self, callee: &str) -> Option<String> {
        let capitalised = |word: &str| {
            word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
        };
        let declared = || {
            self.declaration(callee).map(|_| callee.trim_start_matches("tf__").split('_').map(capitalised).collect())
        };
        let name: Option<String> = self.builtins.get(&key(callee)).map(|name| name.to_string()).or_else(declared);
        name.map(|name| format!("tf.{name}"))
    }
}
