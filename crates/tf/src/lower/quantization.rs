//! Simulated quantization, and TensorFlow's own quantized types, as float arithmetic that rounds as TensorFlow does.

use litemill_ir::quant::{FAKE_QUANT, Quantization, Storage};
use litemill_ir::{AttrValue, Attrs};

use super::idioms::*;
use super::prelude::*;

const FORM: &str = "MINIMUM, MAXIMUM, MUL and rounding";

pub(super) const LOWERINGS: &[Lowering] = &[
    op("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", FORM, fake_quantize),
    op_many(
        "FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
        "SELECT_V2, SUM",
        fake_quantize_gradient,
    ),
    op(
        "QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
        FORM,
        quantize_and_dequantize,
    )
    .limits("a constant `num_bits`"),
    op("Dequantize", "CAST, MUL, ADD", dequantize),
    op_many("QuantizeV2", "arithmetic, CAST", quantize).limits("8 and 16 bits, and no `MIN_FIRST`"),
];

/// The levels of a `FakeQuant` node: evenly spaced, and nudged so that zero is one of them.
struct Grid {
    low: Value,
    high: Value,
    step: Value,
    steps_per_unit: Value,
    /// Both bounds are zero, as they are before training has seen any data.
    is_unset: Value,
}

impl Grid {
    /// `bounds` are the node's operands, or none if it has attributes for them.
    fn of(cx: &mut Cx, bounds: &[Value]) -> Result<Self> {
        let (bits, first) = (cx.attr_or::<i64>("num_bits", 8)?, f64::from(cx.flag("narrow_range")?));
        ensure!((2..=16).contains(&bits), "`num_bits` must be from 2 to 16, not {bits}");
        let (last, defaults) = (f64::from((1 << bits) - 1), [cx.attr_or("min", -6.0)?, cx.attr_or("max", 6.0)?]);
        let b = &mut cx.b;
        let [min, max] = match *bounds {
            [min, max] => [min, max],
            _ => [b.emit(defaults[0])?, b.emit(defaults[1])?],
        };
        let is_unset = b.emit(min.equal(0) & max.equal(0))?;
        let span = b.emit(is_unset.select(1, max - min))?;
        let step = b.emit(span / (last - first))?;
        let zero = b.emit(((first - min / step).clamped(first, last) + 0.5).floor())?;
        let (low, high) = (b.emit((first - zero) * step)?, b.emit(is_unset.select(0, (last - zero) * step))?);
        Ok(Self { low, high, step, steps_per_unit: b.emit((last - first) / span)?, is_unset })
    }
}

fn fake_quantize(cx: &mut Cx) -> Result<Value> {
    let ([x], bounds) = cx.take_first()?;
    let Grid { low, high, step, steps_per_unit, .. } = Grid::of(cx, &bounds)?;
    marked(cx, x, Some([low, high, step]), |x| {
        let offsets = x.minimum(high).maximum(low) - low;
        let levels = if bounds.is_empty() { offsets * steps_per_unit } else { offsets / step };
        let zero = (0.5 - low * steps_per_unit).floor();
        (levels - zero + 0.5).floor() * step
    })
}

/// `rounded(x)`, marked so that the quantizer can take it over. `levels` are the lowest, the highest and their step.
fn marked(b: &mut Builder, x: Value, levels: Option<[Value; 3]>, rounded: impl FnOnce(Value) -> Expr) -> Result<Value> {
    // Later lowerings may need the value of a small constant, and only matrices and filters are weights.
    if b.dtype(x) != DType::F32 || b.is_const(x) && b.rank(x) < Some(2) {
        return b.emit(rounded(x));
    }
    let grid = levels.and_then(|levels| integer_grid(b, levels));
    let attributes: Attrs = grid.map(|grid| ("grid", grid.to_attr())).into_iter().collect();
    let ty = b.ty(x).clone();
    let body = b.new_region([ty], |b, arguments| outputs([b.emit(rounded(arguments[0]))?]))?;
    let node = b.node(Composite { name: FAKE_QUANT.into(), attributes }, &[x], &[body])?;
    Ok(b.results(node)[0])
}

/// The grid that has these constant levels, if an integer kernel can use it.
fn integer_grid(b: &Builder, levels: [Value; 3]) -> Option<Quantization> {
    let [low, high, step] = levels.map(|level| b.evaluate(level).ok()?.splat());
    let (below, above) = ((-low? / step?).round(), (high? / step?).round());
    let storage = [Storage::Int8, Storage::Int16].into_iter().find(|storage| {
        let (least, greatest) = storage.range();
        below >= 0.0 && above >= 0.0 && below + above == (greatest - least) as f64
    })?;
    Some(Quantization::per_tensor(storage, step? as f32, storage.range().1 - above as i64))
}

fn fake_quantize_gradient(cx: &mut Cx) -> Result<Values> {
    let ([gradient, x], bounds) = cx.take_first()?;
    let (Grid { low, high, is_unset, .. }, b) = (Grid::of(cx, &bounds)?, &mut cx.b);
    let (is_below, is_above) = (b.emit(x.less(low) & !is_unset)?, b.emit(x.greater(high) & !is_unset)?);
    let mut results = outputs([b.emit((is_below | is_above).select(0, gradient))?])?;
    for (bound, is_beyond) in bounds.into_iter().zip([is_below, is_above]) {
        let (terms, axes) =
            (b.emit(is_beyond.select(gradient, 0))?, b.known_rank(x)?.saturating_sub(b.known_rank(bound)?));
        results.push(b.reduce(Reduction::Sum, terms, 0..axes, false)?);
    }
    Ok(results)
}

/// The axis that has bounds of its own for each slice, if there is one.
fn channel_axis(cx: &Cx, x: Value) -> Result<Option<usize>> {
    let axis = cx.attr_or("axis", -1)?;
    if axis == -1 { Ok(None) } else { cx.axis_of(x, axis, 0).map(Some) }
}

/// Shapes a bound to broadcast against `x`.
fn along_channels(cx: &mut Cx, bound: Value, x: Value) -> Result<Value> {
    match channel_axis(cx, x)? {
        Some(axis) => cx.known_rank(x).and_then(|rank| widen(cx, bound, rank - axis)),
        None => cx.as_scalar(bound),
    }
}

/// The least and the greatest value that a `QuantizeAndDequantize` node must cover.
fn covered_range(cx: &mut Cx, x: Value, given: &[Value], is_given: bool) -> Result<[Value; 2]> {
    let sides = [("input_min", Reduction::Min), ("input_max", Reduction::Max)];
    let [min, max] = [0, 1].map(|side| match (given.get(side), sides[side]) {
        (Some(&bound), _) if is_given => along_channels(cx, bound, x),
        (None, (name, _)) if is_given => cx.b.scalar(cx.b.dtype(x), cx.attrs().optional(name)?.unwrap_or(0.0)),
        (_, (_, reduction)) => match channel_axis(cx, x)? {
            Some(axis) => cx.b.reduce(reduction, x, (0..cx.b.known_rank(x)?).filter(|&other| other != axis), true),
            None => cx.reduce_all(reduction, x),
        },
    });
    Ok([min?, max?])
}

/// The scale that takes `bound` to `level`, or the greatest float if they lie on different sides of zero.
fn scale_to_reach(bound: Value, level: f64) -> Expr {
    (bound * level).greater(0).select(level / bound, f64::from(f32::MAX))
}

fn quantize_and_dequantize(cx: &mut Cx) -> Result<Value> {
    let ([x], rest) = cx.take_first()?;
    let bits = rest.get(2).map_or_else(|| cx.attr_or("num_bits", 8), |&bits| cx.const_int(bits, "`num_bits`"))?;
    ensure!((1..=62).contains(&bits), "`num_bits` must be from 1 to 62, not {bits}");
    let (levels, is_given) = ((1i64 << bits) as f64, cx.attr_or("range_given", rest.len() == 3)?);
    let (first, last) = match cx.attr_or("signed_input", true)? {
        true => (f64::from(cx.flag("narrow_range")?) - levels / 2.0, levels / 2.0 - 1.0),
        false => (0.0, levels - 1.0),
    };
    let [min, max] = covered_range(cx, x, &rest, is_given)?;
    let (rounds_up, b) = (&*cx.text_or("round_mode", "HALF_TO_EVEN")? == "HALF_UP", &mut cx.b);
    // The side that needs the coarser scale sets it, and the other side's bound follows.
    let (from_min, from_max) = (b.emit(scale_to_reach(min, first))?, b.emit(scale_to_reach(max, last))?);
    let by_min = b.emit(from_min.less(from_max))?;
    let step = b.emit(by_min.select(min / first, max / last))?;
    let (low, high) = (b.emit(by_min.select(min, step * first))?, b.emit(by_min.select(step * last, max))?);
    marked(b, x, is_given.then_some([low, high, step]), |x| {
        let clamped = if is_given { x.minimum(high).maximum(low) } else { x.into() };
        let scaled = clamped * from_min.minimum(from_max);
        let levels = if rounds_up { (scaled + 0.5).floor() } else { scaled.round() };
        levels * step
    })
}

fn dequantize(cx: &mut Cx) -> Result<Value> {
    let [x, min, max] = cx.take()?;
    let Some((first, last)) = cx.dtype(x).integer_range() else { bail!("{} is no quantized type", cx.dtype(x)) };
    let (first, last, levels) = (first as f64, last as f64, x.cast(DType::F32));
    let (min, max) = (along_channels(cx, min, x)?, along_channels(cx, max, x)?);
    let step = cx.emit((max - min) / (last - first))?;
    let values = match &*cx.text_or("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" => (levels - first) * step + min,
        "MIN_FIRST" => {
            let start = cx.emit(min / step)?;
            levels * step + (min.equal(max).select(min, round_half_away(start) * step) - step * first)
        }
        "SCALED" if first == 0.0 => levels * (max / last),
        "SCALED" => levels * (min / (first + f64::from(cx.flag("narrow_range")?))).maximum(max / last),
        other => bail!("there is no quantization mode `{other}`"),
    };
    let values = cx.emit(values)?;
    cx.cast_to_attr(values, "dtype", DType::F32)
}

fn quantize(cx: &mut Cx) -> Result<Values> {
    let ([x, min, max], dtype) = (cx.take()?, cx.attr::<DType>("T")?);
    let Some((first, last)) = dtype.integer_range().filter(|_| dtype.size() <= 2) else {
        bail!("float32 can't count the levels of {dtype}")
    };
    let (first, last, least_span) = (first as f64, last as f64, cx.attr_or::<f64>("ensure_minimum_range", 0.01)?);
    let low = cx.emit(min.minimum(0))?;
    let high = cx.emit(max.maximum(low + min.abs().maximum(max.abs()).maximum(1) * least_span).maximum(0))?;
    let (levels, low, high) = match &*cx.text_or("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" => {
            let (from, to) = (along_channels(cx, low, x)?, along_channels(cx, high, x)?);
            ((x.minimum(to).maximum(from) - from) * ((last - first) / (to - from)) + first, low, high)
        }
        "SCALED" => {
            let first = first + f64::from(cx.flag("narrow_range")?);
            let scale = cx.emit(scale_to_reach(low, first).minimum(scale_to_reach(high, last)))?;
            let (low, high) = (cx.emit(first / scale)?, cx.emit(last / scale)?);
            ((x * along_channels(cx, scale, x)?).clamped(first, last), low, high)
        }
        other => bail!("the quantization mode `{other}` is not supported"),
    };
    let levels = cx.emit(levels)?;
    let rounded = if &*cx.text_or("round_mode", "HALF_AWAY_FROM_ZERO")? == "HALF_TO_EVEN" {
        levels.round()
    } else {
        round_half_away(levels)
    };
    outputs([cx.emit(rounded.cast(dtype))?, low, high])
}
