//! Raises core operators to TensorFlow's, as far as its CPU kernels go.
//!
//! A node becomes one `tf` operator, or simpler core operators that are raised in their turn. Nodes are visited from
//! last to first, so that each still sees its operands in core form.

mod elementwise;
mod kernel_types;
mod layers;
mod layout;
mod quantized;
mod reductions;
mod site;
mod state;
mod windows;

use litemill_ir::ops::Foreign;
use litemill_ir::{Attrs, Builder, Error, Graph, Node, Op, OpKind, Region, Result, Values};
pub use quantized::{has_hybrid_kernel, integer_kernel};
use site::Site;
pub(super) use site::add_tf;

use super::writer::is_constant;

/// What the files of this module have in common.
mod prelude {
    pub(super) use litemill_ir::ops::*;
    pub(super) use litemill_ir::{
        Attr, AttrValue, Builder, DType, Expr, Op, Result, Value, Values, bail, ensure, exprs,
    };

    pub(super) use super::site::{Site, one, text};
}

/// Raises every function, which must have no calls, composites or lists. Operators that lowering kept become `tf`
/// operators again; custom ones only with `allow_custom_ops`.
pub fn raise(graph: &mut Graph, allow_custom_ops: bool) -> Result<()> {
    let mut failures = Vec::new();
    for body in graph.functions().iter().map(|function| function.body).collect::<Vec<_>>() {
        let mut raiser = Raiser { handles: state::Handles::new(body), allow_custom_ops, failures: &mut failures };
        raiser.region(graph, body);
    }
    Error::collect(failures.into_iter().rev())
}

struct Raiser<'a> {
    handles: state::Handles,
    allow_custom_ops: bool,
    failures: &'a mut Vec<Error>,
}

impl Raiser<'_> {
    fn region(&mut self, graph: &mut Graph, region: Region) {
        let mut cursor = graph.last(region);
        while let Some(node) = cursor {
            let is_replaced = graph.is_dead(node) || self.replace(graph, node);
            cursor = graph.previous(node);
            if is_replaced {
                graph.erase(node);
            }
        }
    }

    /// Gives the users of `node` what it becomes, unless it stays.
    fn replace(&mut self, graph: &mut Graph, node: Node) -> bool {
        let stays = match graph.op(node) {
            Op::Foreign(op) => op.name.starts_with("tf."),
            op => matches!(op.kind(), OpKind::If | OpKind::While | OpKind::Yield) || is_constant(graph, node),
        };
        if stays {
            for at in 0..graph.regions(node).len() {
                self.region(graph, graph.regions(node)[at]);
            }
            return false;
        }
        let op = graph.op(node).clone();
        let raised = self.handles.prepare(graph, &op).and_then(|()| {
            Builder::before(graph, node).attempt(|b| self.node(&mut Site::new(b.reborrow(), node), &op))
        });
        let Ok(results) = raised.map_err(|error| self.failures.push(error.at(graph.origin(node)))) else {
            return false;
        };
        for (old, new) in Values::from(graph.results(node)).into_iter().zip(results) {
            graph.assume_type(new, &graph.ty(old).clone());
            graph.replace_uses(old, new);
        }
        true
    }

    fn node(&mut self, cx: &mut Site, op: &Op) -> Result<Values> {
        if let Op::Foreign(op) = op {
            return self.kept(cx, op);
        }
        let families = [
            quantized::raise,
            elementwise::split_activation,
            kernel_types::widen,
            elementwise::raise,
            layout::raise,
            layout::raise_indexing,
            reductions::raise,
            layers::raise,
            windows::raise,
        ];
        let raised = families.into_iter().find_map(|family: fn(&mut Site, &Op) -> _| family(cx, op));
        raised
            .or_else(|| self.handles.raise(cx, op))
            .unwrap_or_else(|| Err(Error::new(format!("TensorFlow has no operator for `{}`", op.kind()))))
    }

    fn kept(&self, cx: &mut Site, op: &Foreign) -> Result<Values> {
        let (name, attributes) = match op.name.split_once('.') {
            Some(("flex", name)) => (name, op.attributes.required::<Attrs>("attributes")?),
            Some(("custom", name)) if self.allow_custom_ops => (name, op.attributes.clone()),
            _ => {
                let error =
                    Error::new(format!("TensorFlow has no operator `{}`", op.name.trim_start_matches("custom.")));
                return Err(error.help("keep it for a kernel of your own with `--allow-custom-ops`"));
            }
        };
        let op = Foreign { name: format!("tf.{name}").into(), attributes, has_effect: op.has_effect };
        let node = cx.b.foreign(op, &cx.operands, &[], cx.types.clone());
        Ok(cx.results(node).into())
    }
}
