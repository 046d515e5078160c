//! A layer that mixes channels and an average that mixes positions, in the order that leaves the layer less to do.

use itertools::izip;
use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Dim, Graph, Value, require};

use crate::axes::rebuilt;
use crate::fuse::Layer;
use crate::matching::{feeds_step_function, is_wide_float, last_dim};

/// Reading an element for an average costs about as much as this many outputs of a layer do.
const OUTPUTS_PER_READ: usize = 32;

fn pointwise_layer(g: &Graph, value: Value) -> Option<Layer> {
    Layer::of(g, value).filter(|layer| layer.is_pointwise(g) && is_wide_float(g, value))
}

/// average_pool(layer(x))  →  layer(average_pool(x)), and so for a mean over positions.
pub fn pool_before_layer(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let mut layer = pointwise_layer(g, g.operands(node)[0])?;
    require!(g.has_one_use(layer.result) && layer.activation.is_none());
    let mut average = g.op(node).clone();
    require!(match &average {
        Op::Pool(pool) => pool.function == PoolFn::Average && pool.strides.iter().any(|&stride| stride > 1),
        Op::Reduce(Reduce { reduction: Reduction::Mean, axes, keep_dims }) => {
            !axes.contains(&(g.rank(layer.x)? - 1)) && (*keep_dims || layer.op(g).kind() == OpKind::Dense)
        }
        _ => false,
    });
    let (inputs, outputs) = (last_dim(g, layer.x)?.size()?, last_dim(g, root)?.size()?);
    require!(outputs >= inputs.min(OUTPUTS_PER_READ) && !feeds_step_function(g, root));
    layer.activation = average.activation_mut().map(std::mem::take).unwrap_or_default();
    replace(move |b| {
        layer.x = b.apply(average, &[layer.x])?;
        layer.build(b)
    })
}

/// layer(resize(x))  →  resize(layer(x)), if the image grows and the channels don't.
pub fn layer_before_resize(g: &Graph, root: Value) -> Option<Edit> {
    let mut layer = pointwise_layer(g, root)?;
    let resized = layer.x;
    let (resize, [x, _]) = g.sole_def::<Resize>(resized)?;
    let (small, large) = (g.dims(x)?.get(1..3)?, g.dims(resized)?.get(1..3)?);
    require!(small != large && izip!(small, large).all(|(from, to)| Dim::is_at_most(from, to)));
    require!(last_dim(g, root)?.size()? <= last_dim(g, x)?.size()? && !feeds_step_function(g, root));
    let activation = match resize.interpolation {
        Interpolation::Nearest => Activation::None,
        Interpolation::Bilinear => std::mem::take(&mut layer.activation),
    };
    replace(move |b| {
        layer.x = x;
        let y = layer.build(b).and_then(|y| rebuilt(b, resized, x, y))?;
        b.activated(y, activation)
    })
}
