//! The product of two matrices, which every linear layer comes down to.

use std::borrow::Cow;

use litemill_tensor::{Complex32, Complex64, DType, Error, Result, Tensor};
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::NdTensorView;

use crate::cast;
use crate::wide::{Wide, load, store};

/// A view of a matrix at the start of `data`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T> {
    data: &'a [T],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a, T> Matrix<'a, T> {
    pub(crate) fn new(data: &'a [T], rows: usize, columns: usize) -> Self {
        Self { data, shape: [rows, columns], strides: [columns, 1] }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { data: self.data, shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]] }
    }

    fn columns(self, start: usize, count: usize) -> Self {
        Self { data: &self.data[start * self.strides[1]..], shape: [self.shape[0], count], ..self }
    }
}

/// A type that linear layers compute in.
pub(crate) trait Linear: Wide {
    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    fn elements(x: &Tensor) -> Result<Cow<'_, [Self]>> {
        load(x).map(Cow::Owned)
    }

    fn tensor(dtype: DType, shape: &[usize], values: Vec<Self>) -> Result<Tensor> {
        store(dtype, shape, &values)
    }

    /// Sets the row-major `result` to `a · b`. Neither is empty.
    fn multiply(a: Matrix<Self>, b: Matrix<Self>, result: &mut [Self]) -> Result<()> {
        result.fill(Self::zero());
        for (row, totals) in result.chunks_mut(b.shape[1]).enumerate() {
            for inner in 0..b.shape[0] {
                let factor = a.data[row * a.strides[0] + inner * a.strides[1]];
                let others = b.data[inner * b.strides[0]..].iter().step_by(b.strides[1]);
                totals.iter_mut().zip(others).for_each(|(total, &other)| *total = total.plus_product(factor, other));
            }
        }
        Ok(())
    }
}

impl Linear for f64 {}

impl Linear for Complex32 {}

impl Linear for Complex64 {}

impl Linear for i128 {
    fn plus_product(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

impl Linear for f32 {
    fn elements(x: &Tensor) -> Result<Cow<'_, [Self]>> {
        if x.dtype() == DType::F32 { x.values() } else { load(x).map(Cow::Owned) }
    }

    fn tensor(dtype: DType, shape: &[usize], values: Vec<Self>) -> Result<Tensor> {
        cast(&Tensor::new(shape, values)?, dtype)
    }

    fn multiply(a: Matrix<Self>, b: Matrix<Self>, result: &mut [Self]) -> Result<()> {
        /// `rten-gemm` shares a longer single row among its threads, and the cuts change how sums are rounded.
        const UNSHARED_COLUMNS: usize = 128;
        if a.shape[0] > 1 {
            return gemm(a, b, result);
        }
        let pieces = result.par_chunks_mut(UNSHARED_COLUMNS).enumerate();
        pieces.try_for_each(|(index, piece)| gemm(a, b.columns(index * UNSHARED_COLUMNS, piece.len()), piece))
    }
}

fn gemm(a: Matrix<f32>, b: Matrix<f32>, result: &mut [f32]) -> Result<()> {
    let failed = |cause: &dyn std::fmt::Display| Error(format!("cannot multiply matrices: {cause}"));
    let [a, b] =
        [a, b].map(|m| NdTensorView::from_slice_with_strides(m.shape, m.data, m.strides).map_err(|e| failed(&e)));
    GemmExecutor::<f32, f32, f32>::new()
        .gemm(result, GemmInputA::Unpacked(a?), GemmInputB::Unpacked(b?), GemmOptions::default())
        .map_err(|e| failed(&e))
}

/// Evaluates `$body` with `$W` as the [`Linear`] type for `$dtype`.
macro_rules! with_linear {
    ($dtype:expr, $W:ident => $body:expr) => {
        if crate::wide::fits_f32($dtype) {
            type $W = f32;
            $body
        } else if $dtype == litemill_tensor::DType::C64 {
            type $W = litemill_tensor::Complex32;
            $body
        } else {
            ensure!($dtype != litemill_tensor::DType::Bool, "expected numbers, found booleans");
            with_wide!($dtype, $W => $body)
        }
    };
}
