//! The options of neural-network layers.

use litemill_ir::ops::*;
use litemill_ir::{Graph, Node, Result, Value};

use super::select::{Draft, Operand, int};
use crate::schema::{self as s, ActivationFunctionType, BuiltinOperator as B, BuiltinOptions};
use crate::table::Feature;

pub(super) fn activation(activation: Activation) -> ActivationFunctionType {
    match activation {
        Activation::None => ActivationFunctionType::NONE,
        Activation::Relu => ActivationFunctionType::RELU,
        Activation::Relu6 => ActivationFunctionType::RELU6,
        Activation::Relu1 => ActivationFunctionType::RELU_N1_TO_1,
    }
}

/// Whether `epsilon` is the one that L2_NORMALIZATION has built in.
pub(crate) fn is_builtin_epsilon(epsilon: f64) -> bool {
    epsilon as f32 == 1e-12
}

/// How many groups a convolution has, if that is known.
pub(crate) fn groups(g: &Graph, conv: &Conv, x: Value, w: Value) -> Option<usize> {
    let rank = conv.strides.len() + 2;
    g.size(x, rank - 1)?.checked_div(g.size(w, conv.layout.input_axis(rank))?)
}

/// Whether `node` is a convolution whose number of groups is known only at run time.
pub(super) fn has_open_groups(g: &Graph, node: Node) -> bool {
    g.get::<Conv>(node).is_some_and(|(conv, [x, w, _])| groups(g, conv, x, w).is_none())
}

impl Draft<'_> {
    pub(super) fn layer(&mut self, op: &Op) -> Result<BuiltinOptions> {
        let g = self.g;
        Ok(match op {
            Op::Pool(pool) => {
                let ([stride_h, stride_w], [filter_height, filter_width]) =
                    (self.spatial(&pool.strides)?, self.spatial(&pool.window)?);
                let (padding, fused_activation_function) = (self.padding(&pool.padding)?, activation(pool.activation));
                s::Pool2DOptions { padding, stride_w, stride_h, filter_width, filter_height, fused_activation_function }
                    .into()
            }
            Op::MatMul(matmul) => {
                s::BatchMatMulOptions { adj_x: matmul.transpose_x, adj_y: matmul.transpose_y, ..Default::default() }
                    .into()
            }
            Op::Dense(dense) => {
                if !self.has_bias()? {
                    self.operands[2] = Operand::Absent;
                }
                let keep_num_dims = g.rank(self.value(0)) != Some(2);
                self.needs(Feature::KeepDims, keep_num_dims);
                let fused_activation_function = activation(dense.activation);
                s::FullyConnectedOptions { fused_activation_function, keep_num_dims, ..Default::default() }.into()
            }
            Op::Conv(conv) => return self.conv(conv),
            Op::ConvTranspose(conv) => return self.conv_transpose(conv),
            Op::Fft(fft) => {
                self.expect(fft.lengths.iter().all(|length| length.is_power_of_two()), "powers of two")?;
                let lengths: [i32; 2] = self.spatial(&fft.lengths)?;
                self.with(Operand::vector(lengths))
            }
            Op::Softmax(Softmax { log: false }) => s::SoftmaxOptions { beta: 1.0 }.into(),
            Op::Normalize(normalize) => {
                self.expect(is_builtin_epsilon(normalize.epsilon.0), "an epsilon of 1e-12")?;
                s::L2NormOptions::default().into()
            }
            Op::Lrn(lrn) => {
                self.expect(g.rank(self.value(0)).is_none_or(|rank| rank == 4), "rank 4")?;
                let [bias, alpha, beta] = [lrn.bias, lrn.alpha, lrn.beta].map(|number| number.0 as f32);
                s::LocalResponseNormalizationOptions { radius: int(lrn.radius), bias, alpha, beta }.into()
            }
            &Op::Resize(Resize { interpolation, sampling }) => {
                let (align_corners, half_pixel_centers) =
                    (sampling == Sampling::AlignCorners, sampling == Sampling::HalfPixel);
                self.needs(Feature::AlignCorners, align_corners);
                self.needs(Feature::HalfPixel, half_pixel_centers);
                match interpolation {
                    Interpolation::Bilinear => s::ResizeBilinearOptions { align_corners, half_pixel_centers }.into(),
                    Interpolation::Nearest => {
                        s::ResizeNearestNeighborOptions { align_corners, half_pixel_centers }.into()
                    }
                }
            }
            _ => BuiltinOptions::None,
        })
    }

    fn spatial<const N: usize>(&self, numbers: &[usize]) -> Result<[i32; N]> {
        self.expect(numbers.len() == N, &format!("{N} spatial axes"))?;
        Ok(std::array::from_fn(|axis| int(numbers[axis])))
    }

    fn padding(&self, padding: &Padding) -> Result<s::Padding> {
        self.expect(!matches!(padding, Padding::Explicit(_)), "SAME or VALID padding")?;
        Ok(if *padding == Padding::Same { s::Padding::SAME } else { s::Padding::VALID })
    }

    /// Whether a layer has a vector for its bias, and not the scalar zero.
    fn has_bias(&self) -> Result<bool> {
        let bias = self.value(2);
        let is_scalar = self.g.rank(bias) == Some(0);
        self.expect(!is_scalar || self.g.splat(bias) == Some(0.0), "a bias for each output")?;
        Ok(!is_scalar)
    }

    fn conv(&mut self, conv: &Conv) -> Result<BuiltinOptions> {
        let (g, x, w) = (self.g, self.value(0), self.value(1));
        self.expect(self.has_bias()?, "a bias for each output")?;
        let groups = groups(g, conv, x, w);
        if self.builtin == B::CONV_3D {
            self.expect(
                conv.layout == FilterLayout::WindowInOut && groups.is_none_or(|groups| groups == 1),
                "one group",
            )?;
            return self.options_3d(&conv.strides, &conv.dilations, &conv.padding, conv.activation);
        }
        let ([stride_h, stride_w], [dilation_h_factor, dilation_w_factor]) =
            (self.spatial(&conv.strides)?, self.spatial(&conv.dilations)?);
        let (padding, fused_activation_function) = (self.padding(&conv.padding)?, activation(conv.activation));
        if self.builtin == B::CONV_2D {
            self.expect(conv.layout == FilterLayout::OutWindowIn, "a filter with its outputs first")?;
            self.needs(Feature::Groups, groups != Some(1));
            let options = s::Conv2DOptions {
                padding,
                stride_w,
                stride_h,
                fused_activation_function,
                dilation_w_factor,
                dilation_h_factor,
                ..Default::default()
            };
            return Ok(options.into());
        }
        self.expect(g.size(w, 0) == Some(1), "a filter with one input")?;
        self.needs(Feature::Dilation, conv.dilations != [1, 1]);
        let depth_multiplier = int(g.known_size(w, 3)? / g.known_size(x, 3)?.max(1));
        let options = s::DepthwiseConv2DOptions {
            padding,
            stride_w,
            stride_h,
            depth_multiplier,
            fused_activation_function,
            dilation_w_factor,
            dilation_h_factor,
        };
        Ok(options.into())
    }

    fn conv_transpose(&mut self, conv: &ConvTranspose) -> Result<BuiltinOptions> {
        let has_bias = self.has_bias()?;
        self.operands =
            [3, 1, 0, 2][..3 + usize::from(has_bias)].iter().map(|&slot| Operand::Value(self.value(slot))).collect();
        self.expect(conv.dilations.iter().all(|&dilation| dilation == 1), "a filter without gaps")?;
        if self.builtin == B::CONV_3D_TRANSPOSE {
            self.expect(conv.layout == FilterLayout::WindowOutIn, "a filter with its inputs last")?;
            return self.options_3d(&conv.strides, &conv.dilations, &conv.padding, conv.activation);
        }
        self.expect(conv.layout == FilterLayout::OutWindowIn, "a filter with its outputs first")?;
        self.needs(Feature::Bias, has_bias);
        self.needs(Feature::Activation, !conv.activation.is_none());
        let [stride_h, stride_w] = self.spatial(&conv.strides)?;
        let (padding, fused_activation_function) = (self.padding(&conv.padding)?, activation(conv.activation));
        Ok(s::TransposeConvOptions { padding, stride_w, stride_h, fused_activation_function, ..Default::default() }
            .into())
    }

    fn options_3d(
        &self,
        strides: &[usize],
        dilations: &[usize],
        padding: &Padding,
        fused: Activation,
    ) -> Result<BuiltinOptions> {
        let [stride_d, stride_h, stride_w] = self.spatial(strides)?;
        let [dilation_d_factor, dilation_h_factor, dilation_w_factor] = self.spatial(dilations)?;
        let (padding, fused_activation_function) = (self.padding(padding)?, activation(fused));
        let options = s::Conv3DOptions {
            padding,
            stride_d,
            stride_w,
            stride_h,
            fused_activation_function,
            dilation_d_factor,
            dilation_w_factor,
            dilation_h_factor,
        };
        Ok(options.into())
    }
}
