//! The ways out for a node that has no core form: TensorFlow's own kernel through Flex, or a custom operator.

use litemill_ir::{Attr, Attrs, Kind, Name, Node, Shape, Translate, Type};

use super::Lowerer;
use super::prelude::*;
use crate::node_def;
use crate::registry::OpFacts;

/// The one custom operator that a model asks for by name and that the stock runtime has.
const DETECTION: &str = "TFLite_Detection_PostProcess";

pub(super) const LOWERINGS: &[Lowering] = &[op_many(DETECTION, "the stock runtime's custom operator", |cx| {
    let attributes = cx.attrs();
    detection(&mut cx.b, attributes, &cx.inputs)
})];

impl Lowerer<'_> {
    /// Keeps `node` as a Flex or a custom operator, if the options allow it.
    pub(super) fn escape(&mut self, b: &mut Builder, node: Node, op: &Foreign, operands: &[Value]) -> Option<Values> {
        let name = op.name.strip_prefix("tf.")?;
        let is_tensorflows = OpFacts::builtin(name).is_some();
        let is_allowed = if is_tensorflows { self.options.allow_flex } else { self.options.allow_custom_ops };
        // Variables, tables and lists that were lowered are nothing that another kernel could be handed.
        let can_hand_over = |&operand: &Value| {
            b.ty(operand).kind == Kind::Tensor || b.def::<Foreign>(operand).is_some_and(|(op, _)| is_escaped(op))
        };
        if !is_allowed
            || (is_tensorflows && op.attributes.get(crate::dialect::LACKS_TYPES).is_some())
            || self.state.is_initialising()
            || !b.regions(node).is_empty()
            || !operands.iter().all(can_hand_over)
        {
            return None;
        }
        let (name, attributes) = match is_tensorflows {
            true => {
                let encoded = node_def::encode(b.origin(node).name(), name, operands.len(), &op.attributes)?;
                let forms =
                    [("node_def", Attr::Str(encoded)), ("attributes", Attr::Dict(node_def::own(&op.attributes)))];
                (format!("flex.{name}"), forms.into_iter().collect())
            }
            false => (format!("custom.{name}"), public(&op.attributes)),
        };
        let types = self.escaped_types(b, node, op, operands);
        // Nothing is known of a custom operator, so one without results can only be there for its effect.
        let has_effect = op.has_effect || types.is_empty();
        Some(add(b, Foreign { name: name.into(), attributes, has_effect }, operands, types))
    }

    /// The types that the core form has, if there is one; otherwise the ranks that TensorFlow recorded.
    fn escaped_types(&mut self, b: &mut Builder, node: Node, op: &Foreign, operands: &[Value]) -> Vec<Type> {
        if let Ok(types) = types_of(b, |b| self.lower_node(b, node, op, operands)) {
            return types;
        }
        let recorded: Vec<Shape> = op.attributes.optional("_output_shapes").ok().flatten().unwrap_or_default();
        let mut types = b.general_types(b.results(node));
        for (ty, rank) in types.iter_mut().zip(recorded.iter().map(Shape::rank)).filter(|(ty, _)| ty.is_tensor()) {
            ty.shape = rank.map_or(Shape::Unranked, Shape::of_rank);
        }
        types
    }

    /// The custom operator that the function `name` is marked as implementing, if it is.
    pub(super) fn implemented(&mut self, b: &mut Builder, name: &Name, arguments: &[Value]) -> Result<Option<Values>> {
        const MARK: &str = "tfl_fusable_op";
        let function = b.function(name)?;
        let Some(Attr::Dict(implements)) = function.attributes.get("_implements") else { return Ok(None) };
        let (operator, options): (Name, Attrs) = (implements.required("name")?, implements.required("options")?);
        if *operator == *DETECTION {
            return detection(b, &options, arguments).map(Some);
        }
        if options.optional(MARK)? != Some(true) {
            return Ok(None);
        }
        let body = function.body;
        let types = types_of(b, |b| self.region(b, body, arguments))?;
        let attributes = options.iter().filter(|(name, _)| **name != *MARK).cloned().collect();
        let op = Foreign { name: format!("custom.{operator}").into(), attributes, has_effect: false };
        Ok(Some(add(b, op, arguments, types)))
    }
}

fn is_escaped(op: &Foreign) -> bool {
    op.name.starts_with("flex.") || op.name.starts_with("custom.")
}

/// The types of what `build` gives. Nothing of what it builds stays.
fn types_of(b: &mut Builder, build: impl FnOnce(&mut Builder) -> Result<Values>) -> Result<Vec<Type>> {
    let region = b.new_region([], |b, _| build(b))?;
    let types = b.general_types(b.yielded(region));
    b.graph_mut().clear_region(region);
    Ok(types)
}

fn add(b: &mut Builder, op: Foreign, operands: &[Value], types: impl IntoIterator<Item = Type>) -> Values {
    let node = b.foreign(op, operands, &[], types);
    b.results(node).into()
}

/// Without the attributes that are TensorFlow's own notes.
fn public(attributes: &Attrs) -> Attrs {
    attributes.iter().filter(|(name, _)| !name.starts_with('_')).cloned().collect()
}

/// Boxes, classes, scores and their count, from box encodings, class scores and anchors.
fn detection(b: &mut Builder, attributes: &Attrs, operands: &[Value]) -> Result<Values> {
    ensure!(operands.len() == 3, "{DETECTION} takes boxes, scores and anchors, not {} inputs", operands.len());
    let count =
        attributes.required::<usize>("max_detections")? * attributes.required::<usize>("max_classes_per_detection")?;
    let shapes: [&[usize]; 4] = [&[1, count, 4], &[1, count], &[1, count], &[1]];
    let op = Foreign { name: format!("custom.{DETECTION}").into(), attributes: public(attributes), has_effect: false };
    Ok(add(b, op, operands, shapes.map(|shape| Type::tensor(DType::F32, shape.into()))))
}
