//! Shows a file's operators one for one, in the [`tfl` dialect](crate::dialect).

use std::collections::hash_map::Entry;

use litemill_ir::ops::Foreign;
use litemill_ir::tensor::MappedFile;
use litemill_ir::{Attr, AttrValue, Attrs, Builder, Function, Graph, Name, Origin, Result, Role, Type, Value, Values};
use litemill_ir::{DType, Error, kernels};
use rustc_hash::FxHashMap;

use super::tensors::{dtype, is_quantized, sizes};
use super::{Importer, Purpose, entry};
use crate::dialect::{
    CONSTANT, IMPLIED, INIT_FUNCTION, INTERMEDIATES, IS_VARIABLE, NO_VALUE, QUANTIZED_CONSTANT, numbered, quantized,
};
use crate::schema::{self as s, BuiltinOperator as B, BuiltinOptions, Model, Operator, SubGraph, TensorType};

/// The options that the dialect has no attribute for.
const UNSPOKEN: [&str; 5] = ["quantized_bias_type", "in_data_type", "out_data_type", "pot_scale_int16", "new_shape"];

/// The signatures of a `file` that [`export`](crate::export()) wrote, as functions of `tfl` operators.
///
/// # Errors
/// If a tensor is quantized in blocks, or in a way of its own.
pub fn to_dialect(file: &MappedFile) -> Result<Graph> {
    let model = Model::decode(file.as_ref())?;
    let (importer, mut graph) = (Importer::new(&model, file, Purpose::Convert), Graph::new());
    for signature in &model.signature_defs {
        let names = |ends: &[s::TensorMap]| ends.iter().map(|end| end.name.as_str().into()).collect();
        let role = Role::Entry { inputs: names(&signature.inputs), outputs: names(&signature.outputs) };
        importer.show_function(
            &mut graph,
            signature.signature_key.as_str().into(),
            role,
            signature.subgraph_index as i32,
        )?;
    }
    Ok(graph)
}

fn add(b: &mut Builder, name: &str, attributes: Attrs, ty: Type) -> Value {
    let node = b.foreign(Foreign { name: name.into(), attributes, has_effect: true }, &[], &[], [ty]);
    b.results(node)[0]
}

fn type_attribute(ty: &Type) -> Attr {
    Attr::Opaque(litemill_mlir::type_name(ty).into())
}

impl Importer<'_> {
    fn show_function(&self, graph: &mut Graph, name: Name, role: Role, number: i32) -> Result<()> {
        let subgraph = entry(&self.model.subgraphs, number, "subgraph")?;
        let body = graph.add_region(self.shown_types(subgraph, &subgraph.inputs)?);
        graph.add_function(Function { name, role, body, attributes: Attrs::default() })?;
        let (arguments, mut b) = (Values::from(graph.arguments(body)), Builder::at_end(graph, body));
        let results = self.show_subgraph(&mut b, number, &arguments)?;
        b.finish(&results);
        Ok(())
    }

    fn shown_types(&self, subgraph: &SubGraph, indices: &[i32]) -> Result<Vec<Type>> {
        let shown = |&index: &i32| {
            let tensor = entry(&subgraph.tensors, index, "tensor")?;
            if tensor.r#type == TensorType::RESOURCE {
                return Ok(Type::opaque("!tf_type.resource"));
            }
            let ty = self.declared_type(tensor)?;
            let Some(grid) = self.grid(subgraph, tensor)? else { return Ok(ty) };
            // Weights leave out the least integer, so that they are symmetric.
            let is_weight = ty.dtype == DType::I8 && grid.is_symmetric() && self.has_data(tensor)?;
            let least = is_weight.then(|| self.elements(tensor)?.to_i64s().map_err(Error::from)).transpose()?;
            quantized::spell(&ty, &grid, least.and_then(|all| all.into_iter().min()))
        };
        indices.iter().map(shown).collect()
    }

    fn show_subgraph(&self, b: &mut Builder, number: i32, arguments: &[Value]) -> Result<Values> {
        let subgraph = entry(&self.model.subgraphs, number, "subgraph")?;
        let mut values: FxHashMap<i32, Value> =
            subgraph.inputs.iter().copied().zip(arguments.iter().copied()).collect();
        let given = |b: &mut Builder, values: &mut FxHashMap<i32, Value>, indices: &[i32]| -> Result<Values> {
            let value = |&index: &i32| match values.entry(index) {
                Entry::Occupied(known) => Ok(*known.get()),
                Entry::Vacant(new) => self.show_source(b, subgraph, index).map(|value| *new.insert(value)),
            };
            indices.iter().map(value).collect()
        };
        for operator in &subgraph.operators {
            let operands = given(b, &mut values, &operator.inputs)?;
            values.extend(operator.outputs.iter().copied().zip(self.show_operator(b, subgraph, operator, operands)?));
        }
        given(b, &mut values, &subgraph.outputs)
    }

    /// A constant, or an operand that is left out.
    fn show_source(&self, b: &mut Builder, subgraph: &SubGraph, index: i32) -> Result<Value> {
        if index == -1 {
            return Ok(add(b, NO_VALUE, Attrs::default().with("value", Attr::Bool(true)), Type::opaque("none")));
        }
        let (ty, tensor) =
            (self.shown_types(subgraph, &[index])?.remove(0), entry(&subgraph.tensors, index, "tensor")?);
        let value = match tensor.is_variable {
            true => kernels::zeros(dtype(tensor.r#type)?, &sizes(tensor)?)?,
            false => self.elements(tensor)?,
        };
        let state = tensor.is_variable.then_some((IS_VARIABLE, Attr::Bool(true)));
        let attributes: Attrs = [("value", value.to_attr())].into_iter().chain(state).collect();
        Ok(match is_quantized(tensor) {
            true => add(b, QUANTIZED_CONSTANT, attributes.with("qtype", type_attribute(&ty)), ty),
            false => add(b, CONSTANT, attributes, Type::of(&value)),
        })
    }

    fn show_operator(
        &self,
        b: &mut Builder,
        subgraph: &SubGraph,
        operator: &Operator,
        mut operands: Values,
    ) -> Result<Values> {
        let code = entry(&self.model.operator_codes, operator.opcode_index, "operator code")?;
        let first = operator.outputs.first().map(|&output| entry(&subgraph.tensors, output, "tensor")).transpose()?;
        b.set_origin(Origin::new(first.map_or("", |tensor| &tensor.name), "", None));
        let (mut attributes, mut regions) = (Attrs::default(), Vec::new());
        let text = |text: &str| Name::from(text).to_attr();
        match &operator.builtin_options {
            BuiltinOptions::If(options) => {
                for number in [options.then_subgraph_index, options.else_subgraph_index] {
                    regions.push(b.new_region([], |b, _| self.show_subgraph(b, number, &operands[1..]))?);
                }
                operands.truncate(1);
            }
            BuiltinOptions::While(options) => {
                for number in [options.cond_subgraph_index, options.body_subgraph_index] {
                    let part = entry(&self.model.subgraphs, number, "subgraph")?;
                    let types = self.shown_types(part, &part.inputs)?;
                    regions.push(b.new_region(types, |b, arguments| self.show_subgraph(b, number, arguments))?);
                }
            }
            BuiltinOptions::CallOnce(options) => {
                let name = format!("initialiser_{}", options.init_subgraph_index);
                if b.function(&name).is_err() {
                    self.show_function(
                        b.graph_mut(),
                        name.as_str().into(),
                        Role::Internal,
                        options.init_subgraph_index,
                    )?;
                }
                attributes = attributes.with(INIT_FUNCTION, text(&name));
            }
            BuiltinOptions::Hashtable(options) => {
                let [key, value] = [options.key_dtype, options.value_dtype].map(|it| dtype(it).map(Attr::Type));
                let entries =
                    [("table_id", Attr::Int(options.table_id.into())), ("key_dtype", key?), ("value_dtype", value?)];
                attributes = entries.into_iter().collect();
            }
            BuiltinOptions::MirrorPad(options) => {
                attributes =
                    attributes.with("mode", Attr::Opaque(format!("#tfl<mirror_pad_attr {}>", options.mode).into()));
            }
            options => {
                let spoken = options
                    .attributes()
                    .into_iter()
                    .filter(|(key, _)| !UNSPOKEN.contains(key) && !IMPLIED.contains(key));
                attributes = spoken.map(|(key, attr)| (key, numbered::spell(key, attr))).collect();
            }
        }
        if code.builtin() == B::CUSTOM {
            let option = Attr::Str(operator.custom_options.clone().unwrap_or_default().into());
            attributes = attributes.with("custom_code", text(&code.name())).with("custom_option", option);
        }
        let name = format!("tfl.{}", code.builtin().to_string().to_lowercase()).into();
        let types = self.shown_types(subgraph, &operator.outputs)?;
        if let (B::QUANTIZE, [ty]) = (code.builtin(), &types[..]) {
            attributes = attributes.with("qtype", type_attribute(ty));
        }
        let inner = self.shown_types(subgraph, operator.intermediates.as_deref().unwrap_or_default())?;
        for (key, ty) in INTERMEDIATES.into_iter().zip(&inner) {
            attributes = attributes.with(key, type_attribute(ty));
        }
        let node = b.foreign(Foreign { name, attributes, has_effect: true }, &operands, &regions, types);
        Ok(b.results(node).into())
    }
}
