//! Matrix products and dense layers.

use litemill_tensor::{Result, Tensor};

use crate::check::{filled, product, resized, row_len, same_dtype};
use crate::gemm::{Linear, Matrix};
use crate::strided::{broadcast_strides, merge_axes, walk};
use crate::{BinaryFn, binary, broadcast_shapes};

/// Multiplies the matrices in the last two axes; the other axes broadcast.
pub fn matmul(x: &Tensor, y: &Tensor, transpose_x: bool, transpose_y: bool) -> Result<Tensor> {
    let dtype = same_dtype(x, y)?;
    let (x, y) = (Stack::new(x, transpose_x)?, Stack::new(y, transpose_y)?);
    ensure!(x.columns == y.rows, "cannot multiply shapes {:?} and {:?}", x.tensor.shape(), y.tensor.shape());
    with_linear!(dtype, W => multiply_stacks::<W>(&x, &y))
}

/// The matrices of a tensor, with their sizes after any transposition.
struct Stack<'a> {
    tensor: &'a Tensor,
    batch: &'a [usize],
    rows: usize,
    columns: usize,
    transposed: bool,
}

impl<'a> Stack<'a> {
    fn new(tensor: &'a Tensor, transposed: bool) -> Result<Self> {
        let &[ref batch @ .., a, b] = tensor.shape() else { bail!("shape {:?} holds no matrices", tensor.shape()) };
        let (rows, columns) = if transposed { (b, a) } else { (a, b) };
        Ok(Self { tensor, batch, rows, columns, transposed })
    }

    fn matrix<'b, W>(&self, elements: &'b [W], index: usize) -> Matrix<'b, W> {
        let data = &elements[index * self.rows * self.columns..];
        if self.transposed {
            Matrix::new(data, self.columns, self.rows).transposed()
        } else {
            Matrix::new(data, self.rows, self.columns)
        }
    }
}

fn multiply_stacks<W: Linear>(x: &Stack, y: &Stack) -> Result<Tensor> {
    let batch = broadcast_shapes(x.batch, y.batch)?;
    let (dtype, shape) = (x.tensor.dtype(), [&batch[..], &[x.rows, y.columns]].concat());
    let mut result = filled(W::zero(), dtype, &shape)?;
    if !result.is_empty() && x.columns > 0 {
        let (left, right) = (W::elements(x.tensor)?, W::elements(y.tensor)?);
        let strides = [x, y].map(|stack| broadcast_strides(stack.batch, batch.len()));
        let (mut axes, inner) = merge_axes(&batch, [&strides[0], &strides[1]]);
        axes.push(inner);
        let mut pairs = Vec::new();
        walk(&axes, [0, 0], &mut |pair| pairs.push(pair));
        for ([i, j], result) in pairs.into_iter().zip(result.chunks_mut(x.rows * y.columns)) {
            W::multiply(x.matrix(&left, i), y.matrix(&right, j), result)?;
        }
    }
    W::tensor(dtype, &shape, result)
}

/// `x · wᵀ + bias` over the last axis of `x`; `w` is `[outputs, inputs]`.
pub fn dense(x: &Tensor, w: &Tensor, bias: &Tensor) -> Result<Tensor> {
    let inputs = row_len(x)?;
    let &[outputs, _] = w.shape() else { bail!("expected a matrix of weights, found shape {:?}", w.shape()) };
    let last = x.rank() - 1;
    let rows = matmul(&x.reshaped(&[product(&x.shape()[..last]), inputs])?, w, false, true)?;
    add_bias(rows.reshaped(&resized(x.shape(), last, outputs))?, bias)
}

/// Adds a scalar, or a vector along the last axis.
pub(crate) fn add_bias(x: Tensor, bias: &Tensor) -> Result<Tensor> {
    same_dtype(&x, bias)?;
    let fits = bias.rank() <= 1 && (bias.len() == 1 || bias.len() == row_len(&x)?);
    ensure!(fits, "a bias of shape {:?} does not fit shape {:?}", bias.shape(), x.shape());
    if bias.splat() == Some(0.0) { Ok(x) } else { binary(BinaryFn::Add, &x, bias) }
}
