//! Reductions over sliding windows: pools and running totals where they are those, and gathered windows elsewhere.

use litemill_ir::tensor::element_count;
use litemill_ir::{Graph, Tensor};

use super::prelude::*;
use super::reductions::{inputs_and_initial, may_drop_nan, reduce, with_initial};
use super::regions::*;

pub(super) const LOWERINGS: &[Lowering] =
    &[op_many("reduce_window", reduce_window), op("select_and_scatter", select_and_scatter)];

/// How a window moves along one axis.
#[derive(Clone)]
pub(super) struct Slide {
    pub size: Expr,
    pub stride: usize,
    /// The distance between the window's elements.
    pub dilation: usize,
    /// The distance that the input's elements are moved apart to.
    pub spacing: usize,
    pub padding: [Expr; 2],
}

impl Slide {
    fn fixed_padding(&self, g: &Graph) -> Option<[i64; 2]> {
        Some([self.padding[0].fixed(g)?, self.padding[1].fixed(g)?])
    }

    /// Whether it leaves its axis as it is.
    fn is_idle(&self, g: &Graph) -> bool {
        self.size.fixed(g) == Some(1) && self.stride == 1 && self.spacing == 1 && self.fixed_padding(g) == Some([0, 0])
    }

    /// How many windows fit an axis that has been padded to `length`.
    fn count(&self, length: Expr) -> Expr {
        ((length - (self.size.clone() - 1) * self.dilation - 1).floor_div(self.stride) + 1).maximum(0)
    }
}

fn slides(cx: &Cx, x: Value) -> Result<Vec<Slide>> {
    let rank = cx.known_rank(x)?;
    let names = ["window_dimensions", "window_strides", "window_dilations", "base_dilations"];
    let [sizes, strides, dilations, spacings] = names.map(|name| cx.factors(name, rank));
    let slide = |(size, stride, dilation, spacing, padding): (usize, _, _, _, [i64; 2])| Slide {
        size: size.into(),
        stride,
        dilation,
        spacing,
        padding: padding.map(Expr::Int),
    };
    Ok(itertools::izip!(sizes?, strides?, dilations?, spacings?, cx.padding(rank)?).map(slide).collect())
}

fn reduce_window(cx: &mut Cx) -> Result<Values> {
    let [region] = cx.bodies()?;
    let [inputs, initial] = inputs_and_initial(cx, region)?;
    let slides = slides(cx, inputs[0])?;
    reduce_slides(cx, region, [inputs, initial], &slides)
}

pub(super) fn reduce_slides(
    cx: &mut Cx,
    region: Region,
    [inputs, initial]: [Values; 2],
    slides: &[Slide],
) -> Result<Values> {
    if let (&[x], &[initial], Some(reduction)) = (&inputs[..], &initial[..], reduction_of(cx, region, 0)) {
        // Padding is the initial value, so it may be passed over only if that changes nothing.
        let is_unpadded = slides.iter().all(|slide| slide.fixed_padding(cx) == Some([0, 0]));
        if is_unpadded || is_neutral(cx, reduction, initial) {
            let total = running_total(cx, reduction, x, slides).or_else(|| pool(cx, reduction, x, slides));
            if let Some(total) = total.transpose()? {
                return Ok([with_initial(cx, reduction, total, initial)?][..].into());
            }
        }
    }
    let windows = inputs.iter().zip(&initial).map(|(&x, &filler)| windows(cx, x, filler, slides));
    let windows = windows.collect::<Result<Values>>()?;
    reduce(cx, region, &windows, &initial, &window_axes(cx, slides))
}

/// A window as long as its axis, which starts or ends at each element.
fn running_total(b: &mut Builder, reduction: Reduction, x: Value, slides: &[Slide]) -> Option<Result<Value>> {
    let axis = slides.iter().positions(|slide| !slide.is_idle(b)).exactly_one().ok()?;
    let Slide { size, stride: 1, dilation: 1, spacing: 1, padding: [before, after] } = slides[axis].clone() else {
        return None;
    };
    let mut is_zero = |difference: Expr| b.emit(difference).is_ok_and(|difference| b.splat(difference) == Some(0.0));
    let reverse = is_zero(before.clone());
    let is_running = is_zero(size.clone() - x.size(axis))
        && is_zero(before + after.clone() + 1 - size)
        && (reverse || is_zero(after));
    let running = |reduction, x: Expr| Expr::apply(Cumulative { reduction, axis, exclusive: false, reverse }, [x]);
    let mut total = running(reduction, x.into());
    if may_drop_nan(b, reduction, x) {
        total = running(Reduction::Sum, x.not_equal(x).cast(DType::I32)).greater(0).select(f64::NAN, total);
    }
    (is_running && !matches!(reduction, Reduction::All | Reduction::Any)).then(|| b.emit(total))
}

/// Dense windows over floats, each of which holds an element of the input.
fn pool(cx: &mut Cx, reduction: Reduction, x: Value, slides: &[Slide]) -> Option<Result<Value>> {
    let moving = slides.iter().positions(|slide| !slide.is_idle(cx)).collect_vec();
    let fit = |&axis: &usize| {
        let (slide, size) = (&slides[axis], slides[axis].size.fixed(cx)?);
        let padding =
            slide.fixed_padding(cx).filter(|padding| padding.iter().all(|amount| (0..size).contains(amount)))?;
        let has_room =
            cx.size(x, axis).is_none_or(|length| length > 0 && length as i64 >= size - padding[0] - padding[1]);
        (slide.dilation == 1 && slide.spacing == 1 && has_room).then_some((
            size as usize,
            slide.stride,
            padding.map(|n| n as usize),
        ))
    };
    let (window, strides, amounts): (Vec<_>, Vec<_>, Vec<_>) = moving.iter().map(fit).collect::<Option<_>>()?;
    let function = match reduction {
        _ if moving.is_empty() || !cx.dtype(x).is_float() => return None,
        Reduction::Max | Reduction::Min => PoolFn::Max,
        Reduction::Sum => PoolFn::Average,
        _ => return None,
    };
    let pool = Pool { function, window, strides, padding: Padding::Explicit(amounts), activation: Activation::None };
    Some(match reduction {
        Reduction::Min => cx.emit(-x).and_then(|x| apply_pool(cx, pool, x, &moving)).and_then(|y| cx.emit(-y)),
        Reduction::Max => apply_pool(cx, pool, x, &moving),
        _ => window_sums(cx, pool, x, &moving, slides),
    })
}

/// Applies `layer` to `x` as an image whose `spatial` axes are those, wherever they are.
fn as_image(
    b: &mut Builder,
    x: Value,
    spatial: &[usize],
    layer: impl FnOnce(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    let others = litemill_ir::other_axes(b.known_rank(x)?, spatial)?;
    let has_batch = others.first() == Some(&0) || others.len() > 1;
    let (batch, channels) = others.split_at(if others.len() > 1 { others.len() - 1 } else { usize::from(has_batch) });
    let sizes = |axes: &[usize]| axes.iter().map(|&axis| x.size(axis)).collect_vec();
    let order = [batch, spatial, channels].concat();
    let image = b.transpose(x, order.clone())?;
    let image = b.reshape(
        image,
        [vec![Expr::product(sizes(batch))], sizes(spatial), vec![Expr::product(sizes(channels))]].concat(),
    )?;
    let y = layer(b, image)?;
    let y =
        b.reshape(y, [sizes(batch), (1..=spatial.len()).map(|axis| y.size(axis)).collect(), sizes(channels)].concat())?;
    b.put_axes(y, &order)
}

fn apply_pool(b: &mut Builder, pool: Pool, x: Value, spatial: &[usize]) -> Result<Value> {
    as_image(b, x, spatial, |b, image| b.apply(pool, &[image]))
}

/// The sums of the windows of `pool`, as a depthwise convolution with ones.
fn convolved_with_ones(
    b: &mut Builder,
    Pool { window, strides, padding, activation, .. }: Pool,
    x: Value,
) -> Result<Value> {
    const MAX_WEIGHTS: usize = 1 << 14;
    let (dtype, dilations, layout) = (b.dtype(x), vec![1; window.len()], FilterLayout::WindowInOut);
    let shape = [&window[..], &[1, b.known_size(x, window.len() + 1)?]].concat();
    let count = element_count(&shape).filter(|count| dtype == DType::F32 && (1..=MAX_WEIGHTS).contains(count));
    let Some(count) = count else { bail!("a pool is the better form") };
    let operands = [x, b.tensor(Tensor::new(&shape, vec![1f32; count])?), b.zero(dtype)?];
    b.apply(Conv { layout, strides, dilations, padding, activation }, &operands)
}

/// Each window's sum. Where no convolution gives that, it is the mean times how many elements the window holds.
fn window_sums(cx: &mut Cx, pool: Pool, x: Value, spatial: &[usize], slides: &[Slide]) -> Result<Value> {
    let (means, mut counts) = (apply_pool(cx, pool.clone(), x, spatial)?, Vec::new());
    for &axis in spatial {
        let Slide { size, stride, padding: [before, _], .. } = slides[axis].clone();
        counts.push(if slides[axis].fixed_padding(cx) == Some([0, 0]) {
            size
        } else {
            let starts = cx.iota(means.size(axis)).and_then(|places| cx.emit(places * stride - before))?;
            let count = cx.emit((starts + size).minimum(x.size(axis)) - starts.maximum(0))?;
            super::layout::align(cx, count, &[axis], slides.len())?.into()
        });
    }
    let (counts, source) = (Expr::product(counts).cast(cx.dtype(x)), cx.unspread(x));
    if cx.rank(source) == Some(0) {
        // This is how JAX counts the elements for a mean.
        let (sums, shape) = (cx.emit(counts * source)?, cx.shape_of(means)?);
        return cx.spread(sums, shape);
    }
    let counts = cx.emit(counts)?;
    let convolved = cx.attempt(|b| as_image(b, x, spatial, |b, image| convolved_with_ones(b, pool, image)));
    let sums = convolved.or_else(|_| cx.emit(means * counts))?;
    cx.lowerer.means.insert(sums, [means, counts]);
    Ok(sums)
}

/// The means of the windows whose `sums` these are, if dividing by `divisor` gives those.
pub(super) fn mean_of_sum(cx: &mut Cx, sums: Value, divisor: Value) -> Option<Value> {
    let ([means, counts], b) = (*cx.lowerer.means.get(&sums)?, &mut cx.b);
    litemill_ir::require!(b.is_const(counts) && b.is_const(divisor));
    let is_equal = b.emit(counts.equal(divisor)).ok()?;
    let keeps_shape = b.shape(sums).broadcast(b.shape(divisor))?.is_same(b.shape(sums));
    (keeps_shape && b.evaluate(is_equal).ok()?.splat() == Some(1.0)).then_some(means)
}

/// The axes that [`windows`] adds.
fn window_axes(g: &Graph, slides: &[Slide]) -> Vec<usize> {
    slides.iter().positions(|slide| !slide.is_idle(g)).enumerate().map(|(added, axis)| axis + added + 1).collect()
}

/// Every window of `x`. Each axis that a window moves along is followed by one that runs within the window.
fn windows(b: &mut Builder, x: Value, filler: Value, slides: &[Slide]) -> Result<Value> {
    let x = b.apply(Dilate { factors: slides.iter().map(|slide| slide.spacing).collect() }, &[x, filler])?;
    let mut x = super::layout::pad_or_crop(b, x, filler, slides.iter().map(|slide| slide.padding.clone()).collect())?;
    for (axis, slide) in slides.iter().enumerate().rev() {
        if !slide.is_idle(b) {
            let starts = b.iota(slide.count(x.size(axis))).and_then(|places| b.expand_dims(places, [1]))?;
            let positions =
                b.iota(slide.size.clone()).and_then(|steps| b.emit(starts * slide.stride + steps * slide.dilation))?;
            x = b.gather(x, positions, axis)?;
        }
    }
    Ok(x)
}

/// Chooses a position in each window, never one of the padding, and scatters the source there.
fn select_and_scatter(cx: &mut Cx) -> Result<Value> {
    let ([x, source, initial], [choose, combine]) = (cx.operands()?, cx.bodies()?);
    let (slides, sizes) = (slides(cx, x)?, cx.size_exprs(x)?);
    let positions = cx.iota(Expr::product(sizes.clone())).and_then(|flat| cx.reshape(flat, &sizes[..]))?;
    let fillers = [cx.b.zero(cx.b.dtype(x))?, cx.emit(-1)?];
    let (candidates, axes) = (
        [windows(cx, x, fillers[0], &slides)?, windows(cx, positions, fillers[1], &slides)?],
        window_axes(cx, &slides),
    );
    let chosen = fold_axes(&mut cx.b, &candidates, &fillers, &axes, &mut |b, left, right| {
        let [prefers_left] = cx.lowerer.vectorised(b, choose, &[left[0], right[0]])?[..] else {
            bail!("expected one choice")
        };
        let keeps = b.emit(right[1].less(0) | (left[1].at_least(0) & prefers_left))?;
        left.iter().zip(right).map(|(&left, &right)| b.emit(keeps.select(left, right))).collect()
    })?;
    let (source, initial) = (promoted(cx, combine, &[source])?[0], promoted(cx, combine, &[initial])?[0]);
    let (ids, source) = (cx.reshape(chosen[1], [-1])?, cx.reshape(source, [-1])?);
    let flat = cx.broadcast(initial, [Expr::product(sizes.clone())])?;
    let results = super::scatter::scatter_rows(cx, combine, &[flat], ids, &[source], false)?;
    cx.reshape(results[0], sizes)
}
