//! Functions, variables and tables: what nodes refer to by name.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Graph, Region};
use crate::{Attrs, Error, Name, Result, Tensor, Type, ensure};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// A signature, with a name for each argument and result.
    Entry {
        inputs: Vec<Name>,
        outputs: Vec<Name>,
    },
    /// Runs once, before any entry. Lowering evaluates it into the initial values of variables and tables.
    Init,
    Internal,
}

#[derive(Debug, Clone)]
pub struct Function {
    pub name: Name,
    pub role: Role,
    pub body: Region,
    pub attributes: Attrs,
}

impl Function {
    pub fn is_entry(&self) -> bool {
        matches!(self.role, Role::Entry { .. })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    /// Covers every value that it ever holds.
    pub ty: Type,
    pub initial: Option<Tensor>,
}

/// A constant map. `keys` is a vector of distinct elements, and `values` a vector as long.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub keys: Tensor,
    pub values: Tensor,
}

#[derive(Clone, Default)]
pub(super) struct Symbols {
    functions: Vec<Function>,
    positions: FxHashMap<Name, usize>,
    variables: BTreeMap<Name, Variable>,
    tables: BTreeMap<Name, Table>,
    attributes: Attrs,
}

impl Graph {
    /// In the order of their addition. The first entry is the model's default one.
    pub fn functions(&self) -> &[Function] {
        &self.symbols.functions
    }

    pub fn function(&self, name: &str) -> Result<&Function> {
        let position = self.symbols.positions.get(name).ok_or_else(|| missing("function", name))?;
        Ok(&self.symbols.functions[*position])
    }

    pub fn add_function(&mut self, function: Function) -> Result<()> {
        ensure!(!self.symbols.positions.contains_key(&function.name), "two functions are named `{}`", function.name);
        self.symbols.positions.insert(function.name.clone(), self.symbols.functions.len());
        self.symbols.functions.push(function);
        self.is_pruned = false;
        Ok(())
    }

    /// Gives the function `name` another body, and erases the one that it had.
    pub fn replace_body(&mut self, name: &str, body: Region) -> Result<()> {
        let position = *self.symbols.positions.get(name).ok_or_else(|| missing("function", name))?;
        let old = std::mem::replace(&mut self.symbols.functions[position].body, body);
        self.clear_region(old);
        Ok(())
    }

    pub fn set_role(&mut self, name: &str, role: Role) -> Result<()> {
        let position = *self.symbols.positions.get(name).ok_or_else(|| missing("function", name))?;
        self.symbols.functions[position].role = role;
        Ok(())
    }

    pub fn set_function_attributes(&mut self, name: &str, attributes: Attrs) -> Result<()> {
        let position = *self.symbols.positions.get(name).ok_or_else(|| missing("function", name))?;
        self.symbols.functions[position].attributes = attributes;
        Ok(())
    }

    /// The attributes of the module as a whole.
    pub fn attributes(&self) -> &Attrs {
        &self.symbols.attributes
    }

    pub fn set_attributes(&mut self, attributes: Attrs) {
        self.symbols.attributes = attributes;
    }

    pub fn retain_functions(&mut self, keep: impl FnMut(&Function) -> bool) {
        let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut self.symbols.functions).into_iter().partition(keep);
        for function in dropped {
            self.clear_region(function.body);
        }
        self.symbols.positions = kept.iter().enumerate().map(|(at, function)| (function.name.clone(), at)).collect();
        self.symbols.functions = kept;
    }

    /// Replaces the functions with others, which may keep their bodies. The other bodies are erased.
    pub fn set_functions(&mut self, functions: Vec<Function>) -> Result<()> {
        self.retain_functions(|old| functions.iter().any(|new| new.body == old.body));
        self.symbols.functions.clear();
        self.symbols.positions.clear();
        functions.into_iter().try_for_each(|function| self.add_function(function))
    }

    pub fn variables(&self) -> &BTreeMap<Name, Variable> {
        &self.symbols.variables
    }

    pub fn variables_mut(&mut self) -> &mut BTreeMap<Name, Variable> {
        &mut self.symbols.variables
    }

    pub fn variable(&self, name: &str) -> Result<&Variable> {
        self.variables().get(name).ok_or_else(|| missing("variable", name))
    }

    pub fn tables(&self) -> &BTreeMap<Name, Table> {
        &self.symbols.tables
    }

    pub fn tables_mut(&mut self) -> &mut BTreeMap<Name, Table> {
        &mut self.symbols.tables
    }

    pub fn table(&self, name: &str) -> Result<&Table> {
        self.tables().get(name).ok_or_else(|| missing("table", name))
    }
}

fn missing(kind: &str, name: &str) -> Error {
    Error::new(format!("there is no {kind} `{name}`"))
}
