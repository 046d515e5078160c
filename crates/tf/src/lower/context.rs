//! What a lowering works with: the node's operands and attributes, and a builder.

use std::ops::{Deref, DerefMut};

use litemill_ir::ops::Foreign;
use litemill_ir::{AttrValue, Attrs, Builder, DType, Error, Name, Node, Op, Result, Value, Values, bail};

use litemill_ir::normalise_axis;

use super::Lowerer;

/// One TensorFlow node that is being lowered. It is also the [`Builder`] for what the node becomes.
pub(super) struct Cx<'a, 'o> {
    pub b: Builder<'a>,
    pub lowerer: &'a mut Lowerer<'o>,
    /// The node in the source function.
    pub node: Node,
    /// The lowered operands.
    pub inputs: Values,
    op: &'a Foreign,
}

impl<'a> Deref for Cx<'a, '_> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.b
    }
}

impl DerefMut for Cx<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.b
    }
}

impl<'a, 'o> Cx<'a, 'o> {
    pub fn new(b: Builder<'a>, lowerer: &'a mut Lowerer<'o>, node: Node, op: &'a Foreign, inputs: Values) -> Self {
        Self { b, lowerer, node, inputs, op }
    }

    /// The operator's name in TensorFlow, such as `Conv2D`.
    pub fn name(&self) -> &'a str {
        self.op.name.trim_start_matches("tf.")
    }

    pub fn attrs(&self) -> &'a Attrs {
        &self.op.attributes
    }

    /// The operands, of which there must be exactly `N`.
    pub fn take<const N: usize>(&self) -> Result<[Value; N]> {
        self.inputs[..].try_into().map_err(|_| Error::new(format!("expected {N} inputs, found {}", self.inputs.len())))
    }

    /// The first `N` operands, and the others.
    pub fn take_first<const N: usize>(&self) -> Result<([Value; N], Values)> {
        let Some((first, rest)) = self.inputs.split_first_chunk() else { bail!("expected at least {N} inputs") };
        Ok((*first, rest.into()))
    }

    pub fn attr<T: AttrValue>(&self, name: &str) -> Result<T> {
        self.attrs().required(name)
    }

    /// An attribute, or TensorFlow's default for it, which files leave out.
    pub fn attr_or<T: AttrValue>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.attrs().optional(name)?.unwrap_or(default))
    }

    /// A boolean attribute that is false by default.
    pub fn flag(&self, name: &str) -> Result<bool> {
        self.attr_or(name, false)
    }

    pub fn text_or(&self, name: &str, default: &str) -> Result<Name> {
        self.attr_or(name, default.into())
    }

    /// Applies a core operator that takes the node's operands as they are.
    pub fn direct(&mut self, op: impl Into<Op>) -> Result<Value> {
        self.b.apply(op, &self.inputs)
    }

    /// `x` as the type in the attribute `name`, or as `default`.
    pub fn cast_to_attr(&mut self, x: Value, name: &str, default: DType) -> Result<Value> {
        let dtype = self.attr_or(name, default)?;
        self.cast(x, dtype)
    }

    /// The elements of an integer operand that must be constant; `what` names it in the error.
    pub fn const_ints(&self, value: Value, what: &str) -> Result<Vec<i64>> {
        self.ints(value).ok_or_else(|| Error::new(format!("its {what} must be constant")))
    }

    pub fn const_int(&self, value: Value, what: &str) -> Result<i64> {
        let [number] = self.const_ints(value, what)?[..] else { bail!("its {what} must be one number") };
        Ok(number)
    }

    /// A scalar of an operand that TensorFlow also accepts as a vector of one element.
    pub fn as_scalar(&mut self, value: Value) -> Result<Value> {
        self.reshape(value, [0; 0])
    }

    /// Counts `axis` from the front, among the axes of `x` and `added` new ones.
    pub fn axis_of(&self, x: Value, axis: i64, added: usize) -> Result<usize> {
        match (usize::try_from(axis), self.rank(x)) {
            (Ok(axis), None) => Ok(axis),
            _ => normalise_axis(axis, self.known_rank(x)? + added),
        }
    }

    /// Builds for the axis of `x` that the operand `axis` names. If that is known only at run time, it builds a branch
    /// for each axis.
    pub fn along_axis(
        &mut self,
        x: Value,
        axis: Value,
        mut build: impl FnMut(&mut Builder, usize) -> Result<Values>,
    ) -> Result<Values> {
        if self.is_const(axis) {
            let axis = self.axis_of(x, self.const_int(axis, "axis")?, 0)?;
            return build(self, axis);
        }
        let (axis, rank) = (self.as_scalar(axis)?, self.known_rank(x)?);
        let index = self.emit(axis.cast(DType::I32).floor_mod(rank))?;
        self.case(index, rank, build)
    }

    /// [`along_axis`](Self::along_axis) for one result.
    pub fn one_along_axis(
        &mut self,
        x: Value,
        axis: Value,
        mut build: impl FnMut(&mut Builder, usize) -> Result<Value>,
    ) -> Result<Value> {
        Ok(self.along_axis(x, axis, |b, axis| Ok([build(b, axis)?].into_iter().collect()))?[0])
    }
}
