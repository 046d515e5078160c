//! Gives variables and tables their symbols, and their values from the checkpoint.

use litemill_ir::{DType, Error, Graph, Name, Result, Shape, Table, Tensor, Type, Variable, bail};

use super::{Importer, shape};
use crate::bundle::MISMATCHED;
use crate::proto::{NodeDef, data_type};
use crate::restore::{Resource, Stored, resource_name};

impl Importer<'_> {
    /// The symbol of what `node` stands for. A table is in `graph` only if the checkpoint holds it.
    pub(super) fn symbol(
        &mut self,
        graph: &mut Graph,
        node: &NodeDef,
        function: Option<&str>,
        kind: Resource,
    ) -> Result<Name> {
        self.has_resources = true;
        let name = Name::from(resource_name(node, function)?);
        let restored = self.restored;
        match (kind, restored.get(&*name).map_or(&[][..], |stored| stored)) {
            (Resource::Variable, stored) if !graph.variables().contains_key(&name) => {
                let ty = self.variable_type(node)?;
                let initial = stored.first().map(|stored| self.restore(node, stored, &ty)).transpose()?;
                graph.variables_mut().insert(name.clone(), Variable { ty, initial });
            }
            (Resource::Table, [keys, values]) if !graph.tables().contains_key(&name) => {
                let keys = self.restore(node, keys, &Type::tensor(dtype(node, "key_dtype")?, Shape::Unranked))?;
                let values = self.restore(node, values, &Type::tensor(dtype(node, "value_dtype")?, Shape::Unranked))?;
                graph.tables_mut().insert(name.clone(), Table { keys, values });
            }
            _ => {}
        }
        Ok(name)
    }

    fn variable_type(&self, node: &NodeDef) -> Result<Type> {
        let declared = node.attribute("shape")?.and_then(|value| value.shape).as_ref().map_or(Shape::Unranked, shape);
        // The first `Variable` op wrote an unknown shape as it did a scalar's.
        let is_unknown = node.op == "Variable" && declared.rank() == Some(0);
        Ok(Type::tensor(dtype(node, "dtype")?, if is_unknown { Shape::Unranked } else { declared }))
    }

    fn restore(&mut self, node: &NodeDef, Stored { key, slice }: &Stored, expected: &Type) -> Result<Tensor> {
        let tensor = self.checkpoint.read(key, slice)?;
        let (name, found) = (&node.name, Type::of(&tensor));
        if !found.is_compatible(expected) {
            let message =
                format!("`{name}` has the type and shape {expected}, but `{key}` in the checkpoint is {found}");
            return Err(Error::new(message).help(MISMATCHED));
        }
        Ok(tensor)
    }
}

fn dtype(node: &NodeDef, attribute: &str) -> Result<DType> {
    let Some(number) = node.attribute(attribute)?.and_then(|value| value.r#type) else {
        bail!("the attribute `{attribute}` is missing");
    };
    data_type::required_element(number)
}
