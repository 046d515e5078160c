//! Resource and reference variables. An update reads the variable, computes on the tensor, and assigns the result.

use litemill_ir::Tensor;
use litemill_ir::tensor::Bool;

use super::prelude::*;
use super::state::handle;

const UPDATE: &str = "READ_VARIABLE, the tensor operator, ASSIGN_VARIABLE";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("VarHandleOp Variable VariableV2 TemporaryVariable", "a constant, or VAR_HANDLE if it is written", handle),
    op("ReadVariableOp DestroyTemporaryVariable", "a constant, or READ_VARIABLE", |cx| Ok(cx.read_first()?.0)),
    op("VarIsInitializedOp IsVariableInitialized", "a constant", is_initialised)
        .limits("the variable must have a value"),
    op_many("DisableCopyOnRead", "dropped", |_| Ok(Values::new())),
    op("VariableShape", "a constant, or SHAPE", |cx| on_contents(cx, "Shape")),
    op("ResourceGatherNd", "GATHER_ND", |cx| on_contents(cx, "GatherNd")),
    op("ResourceGather", "GATHER", gather),
    op("Assign AssignVariableOp", "ASSIGN_VARIABLE", |cx| update(cx, |cx| Ok(cx.take::<2>()?[1]))),
    op("AssignAdd AssignAddVariableOp", UPDATE, |cx| update(cx, |cx| on_contents(cx, "AddV2"))),
    op("AssignSub AssignSubVariableOp", UPDATE, |cx| update(cx, |cx| on_contents(cx, "Sub"))),
    op("StridedSliceAssign ResourceStridedSliceAssign", UPDATE, |cx| {
        update(cx, |cx| on_contents(cx, "TensorStridedSliceUpdate"))
    }),
    op(
        "ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax ResourceScatterNdUpdate ResourceScatterNdAdd \
         ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax",
        UPDATE,
        |cx| update(cx, |cx| on_contents(cx, &tensor_scatter(cx))),
    ),
    op(
        "ScatterUpdate ScatterAdd ScatterSub ScatterMin ScatterMax ResourceScatterUpdate ResourceScatterAdd \
         ResourceScatterSub ResourceScatterMin ResourceScatterMax",
        UPDATE,
        |cx| update(cx, scatter_rows),
    ),
    op("ScatterMul ScatterDiv ResourceScatterMul ResourceScatterDiv", UPDATE, |cx| update(cx, scale_rows))
        .limits("division only of floats"),
];

impl Cx<'_, '_> {
    /// What the variable `handle` holds now.
    pub(super) fn read(&mut self, handle: Value) -> Result<Value> {
        self.lowerer.state.read(&mut self.b, handle)
    }

    /// Makes the variable `handle` hold `value`, which is returned.
    pub(super) fn write(&mut self, handle: Value, value: impl Into<Expr>) -> Result<Value> {
        let value = self.emit(value)?;
        self.lowerer.state.write(&mut self.b, handle, value)?;
        Ok(value)
    }

    /// What the first operand holds, and the other operands.
    fn read_first(&mut self) -> Result<(Value, Values)> {
        let ([handle], rest) = self.take_first()?;
        Ok((self.read(handle)?, rest))
    }

    /// Lowers the node as if it were the operator `name` on `operands`, with the same attributes.
    fn lower_as(&mut self, name: &str, operands: &[Value]) -> Result<Value> {
        let op = Foreign { name: format!("tf.{name}").into(), attributes: self.attrs().clone(), has_effect: false };
        let lowering = super::table::find(&op.name).ok_or_else(super::report::no_lowering)?;
        Ok(lowering.apply(&mut Cx::new(self.b.reborrow(), self.lowerer, self.node, &op, operands.into()))?[0])
    }
}

/// Assigns what `compute` gives to the first operand. That is also the result of the operators on references.
fn update(cx: &mut Cx, compute: impl FnOnce(&mut Cx) -> Result<Value>) -> Result<Value> {
    let ([handle], _) = cx.take_first()?;
    let value = compute(cx)?;
    cx.write(handle, value)?;
    Ok(handle)
}

/// The tensor operator `name`, with what the variable holds in place of its handle.
fn on_contents(cx: &mut Cx, name: &str) -> Result<Value> {
    let (contents, mut operands) = cx.read_first()?;
    operands.insert(0, contents);
    cx.lower_as(name, &operands)
}

fn is_initialised(cx: &mut Cx) -> Result<Value> {
    let [handle] = cx.take()?;
    let variable = cx.lowerer.state.usable(cx, handle)?;
    let has_value = cx.variable(&variable)?.initial.is_some();
    ensure!(has_value || cx.lowerer.state.is_initialising(), "LiteRT can't tell whether `{variable}` has a value yet");
    Ok(cx.tensor(Tensor::scalar(Bool::from(has_value))))
}

fn gather(cx: &mut Cx) -> Result<Value> {
    let [handle, indices] = cx.take()?;
    let batch_dims = cx.axis_of(indices, cx.attr_or("batch_dims", 0)?, 1)?;
    let contents = cx.read(handle)?;
    cx.apply(Gather { axis: batch_dims, batch_dims }, &[contents, indices])
}

/// The operator on tensors that combines as the node does: `TensorScatterAdd` for `ResourceScatterNdAdd`.
fn tensor_scatter(cx: &Cx) -> String {
    let combination = cx.name().trim_start_matches("Resource").trim_start_matches("Scatter").trim_start_matches("Nd");
    format!("TensorScatter{combination}")
}

/// What the variable holds, a vector of row numbers, and one row for each of them.
fn rows(cx: &mut Cx) -> Result<[Value; 3]> {
    let [handle, indices, updates] = cx.take()?;
    let contents = cx.read(handle)?;
    let indices = cx.reshape(indices, [-1])?;
    let shape: Vec<_> = [indices.size(0)].into_iter().chain(cx.size_exprs(contents)?.into_iter().skip(1)).collect();
    let updates =
        if cx.known_rank(updates)? == 0 { cx.broadcast(updates, shape)? } else { cx.reshape(updates, shape)? };
    Ok([contents, indices, updates])
}

fn scatter_rows(cx: &mut Cx) -> Result<Value> {
    let [contents, indices, updates] = rows(cx)?;
    let coordinates = cx.expand_dims(indices, [1])?;
    cx.lower_as(&tensor_scatter(cx), &[contents, coordinates, updates])
}

fn scale_rows(cx: &mut Cx) -> Result<Value> {
    let [contents, indices, updates] = rows(cx)?;
    let count = cx.emit(contents.size(0))?;
    let factors = cx.apply(SegmentReduce { reduction: Reduction::Prod }, &[updates, indices, count])?;
    if cx.name().ends_with("Mul") {
        return cx.emit(contents * factors);
    }
    ensure!(cx.dtype(contents).is_float(), "it is supported only for floats");
    cx.emit(contents / factors)
}
