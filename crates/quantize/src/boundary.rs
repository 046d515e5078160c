//! Lets integers cross the edges of loops and of signatures.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::quant::{Quantization, Storage};
use litemill_ir::{Builder, DType, Error, Graph, LoopPart, Name, Node, Result, Role, Type, Value, Values};

type Grids<'a> = &'a [Option<Quantization>];

fn narrowed(b: &mut Builder, values: &[Value], grids: Grids) -> Result<Values> {
    let narrow = |(&value, grid): (&Value, &Option<Quantization>)| match (grid, b.dequantized(value)) {
        (None, _) => Ok(value),
        (Some(grid), Some((stored, from))) if from == grid => Ok(stored),
        (Some(grid), _) => b.quantize(value, grid.clone()),
    };
    values.iter().zip(grids).map(narrow).collect()
}

fn widened(b: &mut Builder, values: &[Value], grids: Grids) -> Result<Values> {
    values
        .iter()
        .zip(grids)
        .map(|(&value, grid)| grid.clone().map_or(Ok(value), |grid| b.dequantize(value, grid)))
        .collect()
}

/// Builds the loop `node` again, so that it carries each value that has one of `grids` in that form.
pub(crate) fn narrow_loop(graph: &mut Graph, node: Node, grids: Grids) -> Result<()> {
    if grids.iter().all(Option::is_none) {
        return Ok(());
    }
    let (test, body, initial) = (graph.regions(node)[0], graph.regions(node)[1], graph.operands(node).to_vec());
    let mut b = Builder::before(graph, node);
    let initial = narrowed(&mut b, &initial, grids)?;
    let last = b.loop_from_parts(&initial, |b, part, carried| {
        let carried = widened(b, carried, grids)?;
        if part == LoopPart::Test {
            return b.inline(test, &carried);
        }
        let next = b.inline(body, &carried)?;
        narrowed(b, &next, grids)
    })?;
    for (position, new) in widened(&mut b, &last, grids)?.into_iter().enumerate() {
        graph.replace_uses(graph.results(node)[position], new);
    }
    graph.erase(node);
    Ok(())
}

/// Gives the signatures' float inputs the type `taken` and their outputs `given`, but for a custom operator's.
pub(crate) fn narrow_signatures(graph: &mut Graph, taken: Option<Storage>, given: Option<Storage>) -> Result<()> {
    for function in graph.functions().to_vec() {
        let Role::Entry { inputs, outputs } = &function.role else { continue };
        let (g, old) = (&*graph, function.body);
        let read_as = |value| g.uses(value).iter().find_map(|usage| Some(&g.op(usage.node).get::<Quantize>()?.to));
        let unread = taken.map(|storage| Quantization::per_tensor(storage, 1.0, 0));
        let takes = outer_grids(g, inputs, g.arguments(old), taken, |value| {
            read_as(value).or(unread.as_ref().filter(|_| g.uses(value).is_empty()))
        })?;
        let gives = outer_grids(g, outputs, g.yielded(old), given, |value| {
            g.dequantized(value).map(|(_, from)| from).or_else(|| read_as(value))
        })?;
        let ty = |(&value, grid): (&Value, &Option<Quantization>)| match grid {
            Some(grid) => Type::tensor(grid.storage.dtype(), g.shape(value).clone()),
            None => g.ty(value).clone(),
        };
        let types = g.arguments(old).iter().zip(&takes).map(ty).collect_vec();
        let body = Builder::at_end(graph, old).new_region(types, |b, arguments| {
            let arguments = widened(b, arguments, &takes)?;
            let results = b.inline(old, &arguments)?;
            narrowed(b, &results, &gives)
        })?;
        graph.replace_body(&function.name, body)?;
    }
    graph.erase_all_dead();
    Ok(())
}

/// For each float of `values`, the grid in `storage` that matches its `inner` one.
fn outer_grids<'a>(
    g: &Graph,
    names: &[Name],
    values: &[Value],
    storage: Option<Storage>,
    inner: impl Fn(Value) -> Option<&'a Quantization>,
) -> Result<Vec<Option<Quantization>>> {
    let outer = |(name, &value): (&Name, &Value)| {
        let is_narrowed = g.dtype(value) == DType::F32 && g.def::<Foreign>(value).is_none();
        let Some(storage) = storage.filter(|_| is_narrowed) else { return Ok(None) };
        let Some((grid, (scale, zero_point))) = inner(value).and_then(|grid| Some((grid, grid.uniform()?))) else {
            let error =
                Error::new(format!("`{name}` can't be {storage}, since no integer operator reads or writes it"));
            return Err(error.help("leave out `--io-type`"));
        };
        let (least, greatest) = grid.storage.range();
        Ok(Some(if grid.storage.dtype().size() == storage.dtype().size() {
            Quantization::per_tensor(storage, scale, zero_point - least + storage.range().0)
        } else {
            Quantization::spanning(storage, (least - zero_point) as f32 * scale, (greatest - zero_point) as f32 * scale)
        }))
    };
    names.iter().zip(values).map(outer).collect()
}
