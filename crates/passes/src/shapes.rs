//! Collapses the arithmetic that graphs compute shapes with.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Dim, Dims, Graph, Node, Region, Result, Shape, Tensor, Value, Values, require};

use crate::matching::{broadcast_from, with_number};
use crate::scoped::Scoped;

/// Takes each size that is needed at run time from the earliest tensor that has it, and computes each shape once.
///
/// Shapes then depend on a model's inputs rather than on its layers, so a delegate can keep the layers together.
/// They are made with `Gather`, `Concat` and `Mul` where those do: LiteRT runs these when it allocates tensors, but
/// `Pack` only when the model runs, which leaves every later size unknown until then.
pub fn shapes(graph: &mut Graph) -> Result<()> {
    let asks_for_shape = |&body: &Region| graph.walk(body).iter().any(|&node| graph.kind(node) == OpKind::ShapeOf);
    let bodies = graph.functions().iter().map(|function| function.body).filter(asks_for_shape).collect_vec();
    if !bodies.is_empty() {
        graph.erase_all_dead();
        bodies.into_iter().try_for_each(|body| Known::default().collapse(graph, body))?;
        graph.erase_all_dead();
    }
    Ok(())
}

/// Replaces each small integer tensor with an earlier one that has the same symbolic contents, whatever operators made
/// them. Unlike [`shapes`], it adds no node, so it may follow a target's export.
pub fn share_sizes(graph: &mut Graph) {
    fn within(graph: &mut Graph, region: Region, seen: &mut Scoped<Contents, Value>) {
        let scope = seen.enter();
        for node in graph.nodes(region).collect_vec() {
            graph.regions(node).to_vec().into_iter().for_each(|inner| within(graph, inner, seen));
            if let &[result] = graph.results(node)
                && let Some(earlier) = contents(graph, result).map(|contents| seen.first(contents, result))
                && earlier != result
            {
                graph.replace_uses(result, earlier);
            }
        }
        seen.leave(scope);
    }

    for body in graph.functions().iter().map(|function| function.body).collect_vec() {
        within(graph, body, &mut Scoped::default());
    }
    graph.erase_all_dead();
}

/// A small integer tensor, by its type and contents.
type Contents = (DType, Shape, Dims);

/// What is at hand at one place in a function.
#[derive(Default)]
struct Known {
    /// The earliest tensor that has an open size, and the axis.
    sizes: Scoped<Dim, (Value, usize)>,
    /// The earliest tensor that has a shape.
    shapes: Scoped<Shape, Value>,
    /// The earliest value with some contents.
    computed: Scoped<Contents, Value>,
}

/// Where a run of a vector's elements comes from.
#[derive(PartialEq)]
enum Source {
    Fixed,
    SizesOf(Value),
    Scalar(Value),
}

impl Known {
    fn collapse(&mut self, graph: &mut Graph, region: Region) -> Result<()> {
        let scopes = (self.sizes.enter(), self.shapes.enter(), self.computed.enter());
        graph.arguments(region).iter().for_each(|&argument| self.note_sizes(graph, argument));
        for node in graph.nodes(region).collect_vec() {
            for at in 0..graph.regions(node).len() {
                self.collapse(graph, graph.regions(node)[at])?;
            }
            for result in Values::from(graph.results(node)) {
                match contents(graph, result) {
                    Some(contents) => self.simplify(graph, node, result, contents)?,
                    None => self.note_sizes(graph, result),
                }
            }
        }
        self.sizes.leave(scopes.0);
        self.shapes.leave(scopes.1);
        self.computed.leave(scopes.2);
        Ok(())
    }

    fn note_sizes(&mut self, g: &Graph, value: Value) {
        let Some(dims) = g.dims(value).filter(|_| g.ty(value).is_tensor()) else { return };
        let is_new = dims.iter().any(|dim| dim.fixed().is_none()) && self.shapes.get(g.shape(value)).is_none();
        // A broadcast may yet be dropped, unless its shape is asked for.
        if is_new && broadcast_from(g, value).is_none() {
            self.shapes.first(g.shape(value).clone(), value);
            for (axis, dim) in dims.iter().enumerate().filter(|(_, dim)| dim.fixed().is_none()) {
                self.sizes.first(dim.clone(), (value, axis));
            }
        }
    }

    fn simplify(&mut self, graph: &mut Graph, node: Node, value: Value, contents: Contents) -> Result<()> {
        let is_arithmetic = graph.kind(node).is_elementwise() && graph.kind(node) != OpKind::Cast;
        let mut better = self.computed.get(&contents);
        if better.is_none() && !is_arithmetic && contents.0 == DType::I32 {
            let b = &mut Builder::before(graph, node);
            better = match (contents.1.rank(), &contents.2[..]) {
                (Some(0), [dim]) => self.scalar(b, dim)?,
                (Some(1), dims) => self.vector(b, dims)?,
                _ => None,
            };
        }
        let better = self.computed.first(contents, better.unwrap_or(value));
        graph.replace_uses(value, better);
        Ok(())
    }

    fn once(&mut self, shape: Shape, dims: &[Dim], build: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        let contents = (DType::I32, shape, dims.into());
        match self.computed.get(&contents) {
            Some(value) => Ok(value),
            None => build(self).map(|value| self.computed.first(contents, value)),
        }
    }

    fn shape_of(&mut self, b: &mut Builder, holder: Value) -> Result<Value> {
        let dims = Dims::from(b.dims(holder).unwrap_or_default());
        self.once(Shape::from_iter([dims.len()]), &dims, |_| b.shape_of(holder))
    }

    fn scalar(&mut self, b: &mut Builder, dim: &Dim) -> Result<Option<Value>> {
        let Some((holder, axis)) = self.sizes.get(dim) else { return Ok(None) };
        let element = |known: &mut Self| known.shape_of(b, holder).and_then(|shape| b.element(shape, axis));
        self.once(Shape::scalar(), std::slice::from_ref(dim), element).map(Some)
    }

    fn source(&self, dim: &Dim) -> Option<Source> {
        if dim.fixed().is_some() {
            return Some(Source::Fixed);
        }
        let scalar = self.computed.get(&(DType::I32, Shape::scalar(), Dims::from_elem(dim.clone(), 1)));
        self.sizes.get(dim).map(|(holder, _)| Source::SizesOf(holder)).or(scalar.map(Source::Scalar))
    }

    fn vector(&mut self, b: &mut Builder, dims: &[Dim]) -> Result<Option<Value>> {
        if let Some(holder) = self.shapes.get(&dims.iter().collect()) {
            return self.shape_of(b, holder).map(Some);
        }
        let Some(sources) = dims.iter().map(|dim| self.source(dim)).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        if let Some((bases, factors)) = self.as_multiples(b, &sources, dims) {
            let factors = b.vector(factors)?;
            return self.vector(b, &bases)?.map(|bases| b.emit(bases * factors)).transpose();
        }
        let mut parts = Values::new();
        if sources.iter().any(|source| matches!(source, Source::Scalar(_))) {
            for (source, dim) in sources.into_iter().zip(dims) {
                parts.extend(match source {
                    Source::Fixed => Some(b.emit(dim.fixed().unwrap_or_default())?),
                    Source::SizesOf(_) => self.scalar(b, dim)?,
                    Source::Scalar(value) => Some(value),
                });
            }
            return b.pack(&parts, 0).map(Some);
        }
        let mut rest = dims;
        for run in sources.chunk_by(|a, b| a == b) {
            let (dims, later) = rest.split_at(run.len());
            rest = later;
            parts.push(match run[0] {
                Source::SizesOf(holder) => self.sizes_of(b, holder, dims)?,
                _ => b.tensor(Tensor::from_i64s(DType::I32, &[dims.len()], dims.iter().filter_map(Dim::fixed))?),
            });
        }
        b.concat(&parts, 0).map(Some)
    }

    /// Sizes that tensors have, and the factors that make `dims` of them, if some size is such a multiple.
    fn as_multiples(&self, g: &Graph, sources: &[Source], dims: &[Dim]) -> Option<(Dims, Vec<i64>)> {
        let split = |(source, dim): (&Source, &Dim)| {
            let &Source::Scalar(product) = source else { return Some((dim.clone(), 1)) };
            let (size, factor) = with_number(g, product, BinaryFn::Mul)?;
            g.elements(size)?.pop().filter(|size| self.sizes.get(size).is_some()).map(|size| (size, factor as i64))
        };
        require!(sources.iter().any(|source| matches!(source, Source::Scalar(_))));
        sources.iter().zip(dims).map(split).collect()
    }

    /// A vector of `dims`, which `holder` is the earliest to have.
    fn sizes_of(&mut self, b: &mut Builder, holder: Value, dims: &[Dim]) -> Result<Value> {
        let shape = self.shape_of(b, holder)?;
        let axes = dims.iter().filter_map(|dim| self.sizes.get(dim)).map(|(_, axis)| axis).collect_vec();
        self.once(Shape::from_iter([dims.len()]), dims, |_| b.vector(axes).and_then(|axes| b.gather(shape, axes, 0)))
    }
}

/// What `value` holds, if it is computed at run time from sizes alone.
fn contents(g: &Graph, value: Value) -> Option<Contents> {
    let is_candidate = matches!(g.dtype(value), DType::I32 | DType::I64) && !g.is_const(value);
    let elements = is_candidate.then(|| g.elements(value))??;
    (!elements.is_empty() && elements.iter().all(Dim::is_known))
        .then(|| (g.dtype(value), g.shape(value).clone(), elements))
}
