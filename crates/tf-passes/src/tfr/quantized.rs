//! Quantized operands. A definition sees their integers, and asks for their scales and zero points.

use litemill_ir::ops::Activation;
use litemill_ir::{AttrValue, DType, Graph, Name, Node, OpKind, Result, Tensor, Type, Value, bail, ensure};
use litemill_mlir::stablehlo::Quantized;
use rustc_hash::FxHashMap;

use super::expand::{Expander, Item};
use super::scalars::{float, integer};
use crate::ops::made_by;

/// The last two operands of each are the scales and zero points of its result.
const UNIFORM: &[&str] = &[
    "tf.UniformQuantize",
    "tf.UniformRequantize",
    "tf.UniformQuantizedAdd",
    "tf.UniformQuantizedClipByValue",
    "tf.UniformQuantizedDot",
    "tf.UniformQuantizedConvolution",
];

/// The meaning of each value whose `!quant.uniform` type has become the integers that store it.
pub(super) struct Grids(FxHashMap<Value, Quantized>);

impl Grids {
    /// Retypes the quantized arguments that only operators with a definition use.
    pub fn of_arguments(g: &mut Graph, is_defined: impl Fn(&Graph, Node) -> bool) -> Self {
        let arguments: Vec<Value> =
            g.functions().iter().flat_map(|function| g.arguments(function.body)).copied().collect();
        let mut grids = FxHashMap::default();
        for argument in arguments {
            let users =
                || g.uses(argument).iter().map(|usage| usage.node).filter(|&user| g.kind(user) != OpKind::Yield);
            let is_ours = users().next().is_some() && users().all(|user| is_defined(g, user));
            if let Some((shape, grid)) = Quantized::of(g.ty(argument)).filter(|_| is_ours) {
                g.set_type(argument, Type::tensor(grid.storage(), shape));
                grids.insert(argument, grid);
            }
        }
        Self(grids)
    }

    /// Notes that `results` take the place of those of `node`.
    pub fn hand_on(&mut self, g: &Graph, node: Node, results: &[Value]) {
        let grid = |(&old, &new): (&Value, &Value)| Some((new, Quantized::of(g.ty(old))?.1));
        self.0.extend(g.results(node).iter().zip(results).filter_map(grid));
    }
}

impl Expander<'_> {
    /// Runs one of the `tfr.quant_` operations.
    pub(super) fn quantization(&mut self, op: &str, operands: &[Item]) -> Result<Vec<Item>> {
        use Item::{Attribute, List};
        let results = match (op, operands) {
            ("tfr.quant_qparam", &[Item::Tensor(x)]) => self.parameters(x)?.to_vec(),
            ("tfr.quant_act_range", [Attribute(activation, _), Attribute(scale, _), Attribute(zero, _)]) => {
                let (low, high) = match Name::from_attr(activation).as_deref() {
                    Some("NONE") => Activation::None.bounds(),
                    Some("RELU") => Activation::Relu.bounds(),
                    Some("RELU6") => Activation::Relu6.bounds(),
                    Some("RELU_N1_TO_1") => Activation::Relu1.bounds(),
                    _ => bail!("the activation must be NONE, RELU, RELU6 or RELU_N1_TO_1"),
                };
                let (scale, zero) = (float(scale)?, integer(zero)? as f64);
                ensure!(scale > 0.0, "a scale must be positive");
                let stored = |real: f64| Tensor::scalar(((real / scale).round() + zero).clamp(-128.0, 127.0) as i32);
                vec![self.b.tensor(stored(low)), self.b.tensor(stored(high))]
            }
            ("tfr.quant_scale_factor", [Attribute(scale, _), List(scales)]) => {
                ensure!(scales.len() == 2, "it takes the scales of an input and of a filter");
                let operands = [self.tf("Mul", scales, [])?, self.b.scalar(DType::F32, float(scale)?)?];
                vec![self.tf("RealDiv", &operands, [])?]
            }
            ("tfr.quant_rescale", &[Item::Tensor(x), Item::Tensor(scale), Attribute(ref zero, _)]) => {
                let real = self.tf("Cast", &[x], [("DstT", DType::F32.to_attr())])?;
                let scaled = self.tf("Mul", &[real, scale], [])?;
                let operands = [self.tf("Round", &[scaled], [])?, self.b.scalar(DType::F32, integer(zero)? as f64)?];
                let shifted = self.tf("AddV2", &operands, [])?;
                vec![self.tf("Cast", &[shifted], [("DstT", DType::I32.to_attr())])?]
            }
            _ => bail!("its operands do not fit"),
        };
        Ok(results.into_iter().map(Item::Tensor).collect())
    }

    /// The float32 scales and the int32 zero points of `x`.
    fn parameters(&mut self, x: Value) -> Result<[Value; 2]> {
        if let Some(grid) = self.grids.0.get(&x) {
            let shape = if grid.axis.is_some() { vec![grid.scales.len()] } else { Vec::new() };
            let scales = Tensor::from_f64s(DType::F32, &shape, grid.scales.iter().copied())?;
            let zero_points = Tensor::from_i64s(DType::I32, &shape, grid.zero_points.iter().copied())?;
            return Ok([scales, zero_points].map(|tensor| self.b.tensor(tensor)));
        }
        match made_by(&self.b, crate::ops::without_identities(&self.b, x), UNIFORM)
            .and_then(|it| self.b.operands(it).last_chunk())
        {
            Some(parameters) => Ok(*parameters),
            None => bail!("its operand neither has a `!quant.uniform` type nor comes from a `Uniform` operator"),
        }
    }
}
