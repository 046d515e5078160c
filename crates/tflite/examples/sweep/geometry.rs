//! Sliding windows, products and transpositions, whose kernels go wrong at particular sizes.

use itertools::Itertools;
use litemill_ir::DType;
use litemill_ir::ops::*;

use crate::Fill::Whole;
use crate::Operand::{Data, Weights};
use crate::cases::{Cases, data, small};
use crate::scrambled;

/// An image and a window with one entry for each spatial axis.
struct Geometry {
    image: Vec<i32>,
    window: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    padding: Padding,
}

impl Geometry {
    /// Adds each operator that slides a window.
    fn add(self, c: &mut Cases, name: &str) {
        let Self { image, window, strides, dilations, padding } = self;
        let image = |channels: i32| [&[-1], &image[..], &[channels]].concat();
        let filter =
            |inputs, outputs| Weights(window.iter().map(|&size| size as i32).chain([inputs, outputs]).collect());
        let activation = Activation::Relu;
        for (function, fill) in [(PoolFn::Max, crate::Fill::Any), (PoolFn::Average, Whole(0, 20))] {
            let (window, strides, padding) = (window.clone(), strides.clone(), padding.clone());
            c.op(
                format!("pool_{function}_{name}"),
                Pool { function, window, strides, padding, activation },
                [Data(image(2), fill)],
            );
        }
        let conv = Conv {
            layout: FilterLayout::WindowInOut,
            strides: strides.clone(),
            dilations: dilations.clone(),
            padding: padding.clone(),
            activation,
        };
        for (kind, inputs, outputs) in [("conv", 4, 3), ("grouped", 2, 4), ("depthwise", 1, 8)] {
            c.op(
                format!("{kind}_{name}"),
                conv.clone(),
                [data(&image(4)), filter(inputs, outputs), Weights(vec![outputs])],
            );
        }
        // The convolution that it is the gradient of makes an input of the right shape.
        let transposed = ConvTranspose { layout: FilterLayout::WindowOutIn, strides, dilations, padding, activation };
        let operands = [small(&image(2)), filter(2, 3), Weights(vec![2]), Weights(vec![])];
        c.one(format!("transposed_{name}"), operands, move |b, x| {
            let (shrunk, shape) = (b.apply(conv.clone(), &[x[0], x[1], x[3]])?, b.shape_of(x[0])?);
            b.apply(transposed.clone(), &[shrunk, x[1], x[2], shape])
        });
    }
}

pub fn windows(c: &mut Cases) {
    for count in 1..=4 {
        c.dtypes = if count < 3 { &[DType::F32, DType::F16, DType::I8, DType::I32, DType::U64] } else { &[DType::F32] };
        let explicit = Padding::Explicit([[2, 1], [0, 1], [1, 1], [0, 0]][..count].into());
        for (name, padding) in [("valid", Padding::Valid), ("same", Padding::Same), ("explicit", explicit)] {
            let geometry = Geometry {
                image: [-5, -6, 4, 3][..count].into(),
                window: [3, 2, 2, 2][..count].into(),
                strides: [2, 3, 1, 1][..count].into(),
                dilations: [2, 1, 1, 2][..count].into(),
                padding,
            };
            geometry.add(c, &format!("{count}_{name}"));
        }
    }
}

pub fn random(c: &mut Cases) {
    const TRIALS: u64 = 80;
    c.dtypes = &[DType::F32];
    for trial in 0..TRIALS {
        let mut counter = trial << 32;
        // `count` numbers from 1 to `most`.
        let mut draw = |count: usize, most: u64| {
            let next = |_| {
                counter += 1;
                1 + ((scrambled(counter) >> 32) % most) as usize
            };
            (0..count).map(next).collect_vec()
        };
        let count = 2 + trial as usize % 2;
        let (window, dilations) = (draw(count, 3), draw(count, 1 + trial / 2 % 2));
        let padding = if trial / 4 % 3 == 0 { Padding::Valid } else { Padding::Same };
        let least = |axis: usize| if padding == Padding::Valid { (window[axis] - 1) * dilations[axis] } else { 0 };
        let image = draw(count, 6).iter().enumerate().map(|(axis, size)| -((size + least(axis)) as i32)).collect();
        Geometry { image, strides: draw(count, 3), window, dilations, padding }.add(c, &format!("random_{trial}"));

        let rank = 3 + trial as usize % 3;
        let (sizes, holders) = (draw(rank + 1, 3), draw(rank - 2, 3));
        let (transpose_x, transpose_y) = (trial / 3 % 2 == 1, trial / 6 % 2 == 1);
        let operand = |absent: usize, mut matrix: [usize; 2], is_transposed: bool| {
            matrix.rotate_left(is_transposed.into());
            let batch =
                holders.iter().zip(&sizes[3..]).map(|(&holder, &size)| if holder == absent { 1 } else { size + 1 });
            data(&batch.chain(matrix).map(|size| size as i32).collect_vec())
        };
        let operands = [operand(1, [sizes[0], sizes[1]], transpose_x), operand(2, [sizes[1], sizes[2]], transpose_y)];
        c.op(format!("matmul_random_{trial}"), MatMul { transpose_x, transpose_y }, operands);

        let shape = draw(rank + 1, 3).into_iter().map(|size| size as i32).collect_vec();
        let keys = draw(rank + 1, 1000);
        let permutation = (0..=rank).sorted_by_key(|&axis| keys[axis]).collect();
        c.op(format!("transpose_random_{trial}"), Transpose { permutation }, [data(&shape)]);
    }
}
