//! Quantization.

use super::*;
use crate::ops::*;
use crate::quant::{Granularity, Quantization};

fn check_float32(cx: &Context, x: Value) -> Result<()> {
    cx.check_dtype(x, |dtype| dtype == DType::F32, "float32")
}

fn check_fit(cx: &Context, x: Value, quantization: &Quantization) -> Result<()> {
    if let (Granularity::Axis(axis), Some(dims)) = (quantization.granularity, cx.dims(x)) {
        check_axis(axis, dims.len())?;
        unify(&dims[axis], &quantization.scales.len().into())?;
    }
    Ok(quantization.check(cx.sizes(x).as_deref())?)
}

impl Infer for Quantize {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_float32(cx, x)?;
        check_fit(cx, x, &self.to)?;
        tensor(self.to.storage.dtype(), cx.shape(x).clone())
    }
}

impl Infer for Dequantize {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        ensure!(cx.dtype(x) == self.from.storage.dtype(), "expected {}, found {}", self.from.storage, cx.dtype(x));
        check_fit(cx, x, &self.from)?;
        tensor(DType::F32, cx.shape(x).clone())
    }
}

impl Infer for RoundDynamic {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_float32(cx, x)?;
        cx.check_min_rank(x, self.span)?;
        cx.same_as(x)
    }
}
