//! Evenly spaced numbers.

use litemill_tensor::{DType, Result, Tensor};

use crate::check::{room_for, same_dtype};
use crate::wide::{Wide, load};
use crate::{BinaryFn, binary, cast};

/// `start, start + step, …`, short of `limit`. The operands are scalars, and the step leads toward the limit.
pub fn range(start: &Tensor, limit: &Tensor, step: &Tensor) -> Result<Tensor> {
    same_dtype(start, limit)?;
    let dtype = same_dtype(start, step)?;
    ensure!(dtype.is_integer() || dtype.is_float(), "there is no range of {dtype} values");
    let (from, to, by) = (scalar::<f64>(start)?, scalar::<f64>(limit)?, scalar::<f64>(step)?);
    ensure!(by != 0.0 && (to - from) * by.signum() >= 0.0, "steps of {by} do not lead from {from} to {to}");
    let count = if dtype.is_integer() {
        let (span, step) = (scalar::<i128>(limit)? - scalar::<i128>(start)?, scalar::<i128>(step)?);
        ((span * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs()) as usize
    } else {
        // TensorFlow finds the count in the operands' own precision.
        let steps = scalar::<f64>(&binary(BinaryFn::Div, &binary(BinaryFn::Sub, limit, start)?, step)?)?;
        steps.ceil() as usize
    };
    let mut counter = room_for(DType::I64, &[count])?;
    counter.extend(0..count as i64);
    let [start, step] = [start, step].map(|scalar| scalar.reshaped(&[]));
    let offsets = binary(BinaryFn::Mul, &cast(&Tensor::vector(counter), dtype)?, &step?)?;
    binary(BinaryFn::Add, &offsets, &start?)
}

fn scalar<W: Wide>(x: &Tensor) -> Result<W> {
    Ok(load(&x.reshaped(&[])?)?[0])
}
