//! Random numbers. The bit generators give the same bits as XLA's.

use litemill_ir::idioms::{flatten, outputs};

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[op("rng", random), op_many("rng_bit_generator", random_bits)];

/// Both generators work on 32-bit words, which are held as int64 here so that their sums and products have room.
const WORD: i64 = 1 << 32;

fn random(cx: &mut Cx) -> Result<Value> {
    let ([first, second, shape], dtype) = (cx.operands()?, cx.declared_dtype()?);
    let is_normal = &*cx.attr::<Name>("rng_distribution")? == "NORMAL";
    let distribution = if is_normal { Distribution::Normal } else { Distribution::Uniform };
    let unit = cx.apply(Random { distribution, dtype: DType::F32, seed: 0, seed2: 0 }, &[shape])?;
    let (base, other) = (first.cast(DType::F32), second.cast(DType::F32));
    cx.emit(match (is_normal, dtype.is_float()) {
        (true, _) => (unit * other + base).cast(dtype),
        (false, true) => (unit * (other - base.clone()) + base).cast(dtype),
        (false, false) => ((unit * (other - base)).floor().cast(dtype) + first).minimum(second - 1),
    })
}

fn low(x: impl Into<Expr>) -> Expr {
    x.into().floor_mod(WORD)
}

/// The high word of a number that may have wrapped.
fn high(x: impl Into<Expr>) -> Expr {
    x.into().floor_div(WORD).floor_mod(WORD)
}

fn random_bits(cx: &mut Cx) -> Result<Values> {
    let ([state], [_, ty]) = (cx.operands()?, &cx.declared.clone()[..]) else { bail!("expected two results") };
    let (Some(sizes), Some(count @ ..0x7fff_0000)) = (ty.shape.sizes(), ty.shape.element_count()) else {
        bail!("its result must have fixed sizes, and fewer than 2³¹ elements")
    };
    let (length, is_wide) = (cx.known_size(state, 0)?, ty.dtype.size() == 8);
    ensure!(cx.dtype(state) == DType::U64 && (2..=3).contains(&length), "its state must be two or three uint64");
    ensure!(ty.dtype.is_integer() && ty.dtype.size() >= 4, "only integers of 32 or 64 bits can be generated");
    let mut state = cx.cast(state, DType::I64).and_then(|state| cx.unpack(state, 0, length))?;
    let key = [cx.emit(low(state[0]))?, cx.emit(high(state[0]))?];
    let bits = if &*cx.attr::<Name>("rng_algorithm")? == "THREE_FRY" {
        // Each counter gives two words, which go side by side along the first even axis, or else the longest.
        let mut shape = if sizes.is_empty() { vec![1] } else { sizes.to_vec() };
        let longest = shape.iter().position(|size| Some(size) == shape.iter().max());
        let axis = shape.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
        let wanted = shape[axis];
        shape[axis] = if is_wide { wanted } else { wanted.div_ceil(2) };
        let used: usize = shape.iter().product();
        let counters = cx.iota(used).and_then(|steps| cx.emit(steps.cast(DType::I64) + state[1]))?;
        let counters = cx.reshape(counters, &shape[..])?;
        state[1] = cx.emit(state[1] + used)?;
        let [first, second] = three_fry(cx, key, counters)?;
        shape[axis] *= 2;
        match is_wide {
            true => cx.emit(second * WORD + first)?,
            false => {
                let both = cx.pack(&[first, second], axis + 1).and_then(|pairs| cx.reshape(pairs, shape))?;
                cx.slice_axis(both, axis, 0, wanted, 1)?
            }
        }
    } else {
        // The counter has 128 bits. With a short state, its upper half is the key.
        let (used, upper) =
            (count.div_ceil(if is_wide { 2 } else { 4 }), if length == 3 { state[2] } else { state[0] });
        let steps = cx.iota(used).and_then(|steps| cx.cast(steps, DType::I64))?;
        let counters = advanced(cx, [state[1], upper], steps)?;
        let used = cx.scalar(DType::I64, used as f64)?;
        let next = advanced(cx, [state[1], upper], used)?;
        state[1..].copy_from_slice(&next[..length - 1]);
        let [a, b, c, d] = philox(cx, key, counters)?;
        let lanes = if is_wide { vec![cx.emit(b * WORD + a)?, cx.emit(d * WORD + c)?] } else { vec![a, b, c, d] };
        let flat = cx.pack(&lanes, 1).and_then(|rows| flatten(cx, rows))?;
        cx.slice_axis(flat, 0, 0, count, 1)?
    };
    let (state, bits) = (cx.pack(&state, 0)?, cx.reshape(bits, &sizes[..])?);
    outputs([cx.cast(state, DType::U64)?, cx.cast(bits, ty.dtype)?])
}

/// Adds `steps`, which are not negative, to the 128-bit number with these halves.
fn advanced(b: &mut Builder, [lower, upper]: [Value; 2], steps: Value) -> Result<[Value; 2]> {
    let sum = b.emit(lower + steps)?;
    Ok([sum, b.emit(upper + (lower.less(0) & sum.at_least(0)).cast(DType::I64))?])
}

/// Two words' differing bits, by the runtime's 32-bit kernel.
fn differing(x: impl Into<Expr>, y: impl Into<Expr>) -> Expr {
    low((x.into().cast(DType::I32) ^ y.into().cast(DType::I32)).cast(DType::I64))
}

/// Threefry-2x32 with twenty rounds.
fn three_fry(b: &mut Builder, key: [Value; 2], counters: Value) -> Result<[Value; 2]> {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    const PARITY: i64 = 0x1bd1_1bda;
    let keys = [key[0], key[1], b.emit(differing(differing(key[0], key[1]), PARITY))?];
    let (mut x, mut y) = (b.emit(low(low(counters) + keys[0]))?, b.emit(low(high(counters) + keys[1]))?);
    for group in 0..5 {
        for rotation in ROTATIONS[group % 2] {
            x = b.emit(low(x + y))?;
            y = b.emit(differing(y * (1i64 << rotation) + y.floor_div(WORD >> rotation), x))?;
        }
        (x, y) = (b.emit(low(x + keys[(group + 1) % 3]))?, b.emit(low(y + keys[(group + 2) % 3] + (group + 1)))?);
    }
    Ok([x, y])
}

/// Philox-4x32 with ten rounds.
fn philox(b: &mut Builder, mut key: [Value; 2], [lower, upper]: [Value; 2]) -> Result<[Value; 4]> {
    const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
    const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
    let mut words = [b.emit(low(lower))?, b.emit(high(lower))?, b.emit(low(upper))?, b.emit(high(upper))?];
    for _ in 0..10 {
        let (first, second) = (b.emit(words[0] * MULTIPLIERS[0])?, b.emit(words[2] * MULTIPLIERS[1])?);
        let mixed = |product: Value, word: Value, key: Value| differing(differing(product.floor_div(WORD), word), key);
        words = [
            b.emit(mixed(second, words[1], key[0]))?,
            b.emit(low(second))?,
            b.emit(mixed(first, words[3], key[1]))?,
            b.emit(low(first))?,
        ];
        key = [b.emit(low(key[0] + KEY_STEPS[0]))?, b.emit(low(key[1] + KEY_STEPS[1]))?];
    }
    Ok(words)
}
