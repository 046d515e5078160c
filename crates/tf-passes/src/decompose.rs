//! Rewrites the operators on variables as reads, operators on tensors, and assignments.

use litemill_ir::{Attr, Attrs, Builder, Graph, Node, Result, Tensor, Type, Value, Values};
use litemill_tf::dialect::DEVICE_MARKS;

use crate::ops::*;

/// Decomposes every operator on variables that has a rule here.
pub fn decompose(g: &mut Graph) -> Result<()> {
    for node in g.all_nodes() {
        let operands = Values::from(g.operands(node));
        let Some(&handle) = operands.first().filter(|&&first| is_resource(g, first)) else { continue };
        // The updates and rates of an operator come last, and have the variable's element type.
        let given = g.results(node).first().filter(|_| name(g, node).contains("Gather")).or(operands.last());
        let guessed = given.map(|&value| unranked(g, value)).filter(Type::is_tensor);
        let guessed = guessed.or_else(|| crate::resources::contents_type(g, handle));
        let Some(ty) = declared_contents(g.ty(handle)).or(guessed) else { continue };
        let (kind, own) = (name(g, node).trim_start_matches("tf.").to_owned(), attrs(g, node));
        let mut step = Step { b: Builder::before(g, node), node, own, ty };
        if let Some(results) = step.rewrite(&kind, &operands)? {
            replace(g, node, &results);
        }
    }
    Ok(())
}

/// Builds what one node becomes.
struct Step<'g> {
    b: Builder<'g>,
    node: Node,
    own: Attrs,
    /// What the first variable holds.
    ty: Type,
}

impl Step<'_> {
    /// Adds an operator with the node's device marks, and those of its attributes that are `kept`.
    fn add(&mut self, kind: &str, operands: &[Value], kept: &[&str], types: Vec<Type>) -> Values {
        let is_kept = |key: &str| key == "device" || DEVICE_MARKS.contains(&key) || kept.contains(&key);
        let attributes = self.own.iter().filter(|(key, _)| is_kept(key)).cloned().collect();
        add(&mut self.b, op_with(&format!("tf.{}", kind.trim_start_matches("tf.")), attributes), operands, types)
    }

    /// An operator whose result has the variable's type.
    fn on<const N: usize>(&mut self, kind: &str, operands: [Value; N]) -> Value {
        let is_scalar = operands.iter().all(|&operand| self.b.rank(operand) == Some(0));
        let is_open = operands.iter().any(|&operand| self.b.rank(operand).is_none());
        let ty = if is_scalar || is_open {
            Type { shape: litemill_ir::Shape::Unranked, ..self.ty.clone() }
        } else {
            self.ty.clone()
        };
        self.add(kind, &operands, &[], vec![ty])[0]
    }

    fn read(&mut self, handle: Value) -> Value {
        self.add(READ, &[handle], &[], vec![self.ty.clone()])[0]
    }

    /// Assigns what `change` makes of a variable's contents, and gives that.
    fn update(&mut self, handle: Value, change: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        let contents = self.read(handle);
        let changed = change(self, contents);
        self.add(ASSIGN, &[handle, changed], &[], Vec::new());
        changed
    }

    fn flag(&self, key: &str) -> bool {
        self.own.get(key) == Some(&Attr::Bool(true))
    }

    /// The node's results, unless it has no rule.
    fn rewrite(&mut self, kind: &str, operands: &[Value]) -> Result<Option<Values>> {
        let types = self.b.general_types(self.b.results(self.node));
        let scatter = kind.strip_prefix("ResourceScatter").filter(|rest| !matches!(*rest, "Mul" | "Div"));
        match (kind, operands) {
            ("AssignAddVariableOp", &[variable, x]) => self.update(variable, |s, old| s.on("AddV2", [old, x])),
            ("AssignSubVariableOp", &[variable, x]) => self.update(variable, |s, old| s.on("Sub", [old, x])),
            ("VariableShape" | "ResourceGatherNd" | "ResourceGather", &[variable, ref rest @ ..]) => {
                let mut operands = [&[self.read(variable)], rest].concat();
                if kind == "ResourceGather" {
                    let axis = self.own.optional::<i64>("batch_dims")?.unwrap_or(0);
                    let rank = rest.first().and_then(|&indices| self.b.rank(indices)).filter(|_| axis < 0);
                    require!(&self.b, self.node, axis >= 0 || rank.is_some(), "its indices need a known rank");
                    operands.push(constant(&mut self.b, Tensor::scalar(axis + rank.unwrap_or(0) as i64)));
                }
                let on_tensor = if kind == "ResourceGather" { "GatherV2" } else { &kind["Resource".len()..] };
                return Ok(Some(self.add(on_tensor, &operands, &["batch_dims"], types)));
            }
            (_, &[variable, indices, updates]) if let Some(combination) = scatter => {
                self.update(variable, |s, old| s.scatter(combination, old, indices, updates))
            }
            _ if kind.starts_with("ResourceApply") && self.ty.is_tensor() => {
                let one = Tensor::from_f64s(self.ty.dtype, &[], [1.0])?;
                let optimiser = &kind["ResourceApply".len()..];
                if let Some(step) = self.descent(optimiser, &operands[1..], one.clone()) {
                    self.update(operands[0], |s, old| s.on("Sub", [old, step]))
                } else if let Some(weights) = self.regularised(optimiser, operands, one) {
                    self.add(ASSIGN, &[operands[0], weights], &[], Vec::new());
                    weights
                } else {
                    return Ok(None);
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Values::new()))
    }

    fn scatter(&mut self, combination: &str, contents: Value, mut indices: Value, mut updates: Value) -> Value {
        if !combination.starts_with("Nd") {
            // The updates may be one scalar for all rows.
            let (ty, index_type) = (unranked(&self.b, contents), unranked(&self.b, indices));
            let [first, last] = [0, -1].map(|axis: i32| constant(&mut self.b, Tensor::scalar(axis)));
            let rows = self.add("GatherV2", &[contents, indices, first], &[], vec![ty.clone()])[0];
            let shape_type = Type::tensor(litemill_ir::DType::I32, litemill_ir::Shape::of_rank(1));
            let shape = self.add("Shape", &[rows], &[], vec![shape_type])[0];
            updates = self.add("BroadcastTo", &[updates, shape], &[], vec![ty])[0];
            indices = self.add("ExpandDims", &[indices, last], &[], vec![index_type])[0];
        }
        self.on(&format!("TensorScatter{}", combination.trim_start_matches("Nd")), [contents, indices, updates])
    }

    /// `x * a + y * b`.
    fn blend(&mut self, [x, a]: [Value; 2], [y, b]: [Value; 2]) -> Value {
        let terms = [self.on("Mul", [x, a]), self.on("Mul", [y, b])];
        self.on("AddV2", terms)
    }

    /// Moves the running average in `variable` toward `sample`.
    fn average(&mut self, variable: Value, sample: Value, decay: Value, one: Value) -> Value {
        let rest = self.on("Sub", [one, decay]);
        self.update(variable, |s, mean| s.blend([mean, decay], [sample, rest]))
    }

    /// Adds the square of `gradient` to the variable `squares`, and gives the sum.
    fn accumulate(&mut self, squares: Value, gradient: Value) -> Value {
        let square = self.on("Square", [gradient]);
        self.update(squares, |s, old| s.on("AddV2", [old, square]))
    }

    /// `sqrt(x + epsilon)`.
    fn root(&mut self, x: Value, epsilon: Value) -> Value {
        let padded = self.on("AddV2", [x, epsilon]);
        self.on("Sqrt", [padded])
    }

    /// `x * rate / size`.
    fn scaled(&mut self, x: Value, rate: Value, size: Value) -> Value {
        let step = self.on("Mul", [x, rate]);
        self.on("RealDiv", [step, size])
    }

    /// Updates an optimiser's own variables, and gives what it subtracts from the trained one.
    fn descent(&mut self, optimiser: &str, operands: &[Value], one: Tensor) -> Option<Value> {
        let is_nesterov = self.flag("use_nesterov");
        Some(match (optimiser, operands) {
            ("GradientDescent", &[rate, gradient]) => self.on("Mul", [gradient, rate]),
            ("Momentum", &[sum, rate, gradient, momentum]) => {
                let advance = |s: &mut Self, sum| {
                    let kept = s.on("Mul", [sum, momentum]);
                    s.on("AddV2", [kept, gradient])
                };
                let sum = self.update(sum, advance);
                let direction = if is_nesterov { advance(self, sum) } else { sum };
                self.on("Mul", [direction, rate])
            }
            ("KerasMomentum", &[velocity, rate, gradient, momentum]) => {
                let against = self.on("Neg", [rate]);
                let advance = |s: &mut Self, velocity| s.blend([velocity, momentum], [gradient, against]);
                let velocity = self.update(velocity, advance);
                let direction = if is_nesterov { advance(self, velocity) } else { velocity };
                self.on("Neg", [direction])
            }
            ("Adagrad" | "AdagradV2", &[squares, rate, ref epsilon @ .., gradient]) => {
                let squares = match self.own.get("update_slots") {
                    Some(Attr::Bool(false)) => self.read(squares),
                    _ => self.accumulate(squares, gradient),
                };
                let root = self.on("Sqrt", [squares]);
                let size = epsilon.iter().fold(root, |size, &epsilon| self.on("AddV2", [size, epsilon]));
                self.scaled(gradient, rate, size)
            }
            ("Adadelta", &[squares, past_steps, rate, decay, epsilon, gradient]) => {
                let (one, square) = (constant(&mut self.b, one), self.on("Square", [gradient]));
                let means = [self.read(past_steps), self.average(squares, square, decay, one)];
                let [usual, size] = means.map(|mean| self.root(mean, epsilon));
                let step = self.scaled(gradient, usual, size);
                let square = self.on("Square", [step]);
                self.average(past_steps, square, decay, one);
                self.on("Mul", [step, rate])
            }
            (
                "RMSProp" | "CenteredRMSProp",
                &[ref mean @ .., squares, velocity, rate, decay, momentum, epsilon, gradient],
            ) => {
                let (one, square) = (constant(&mut self.b, one), self.on("Square", [gradient]));
                let mut variance = self.average(squares, square, decay, one);
                if let &[mean] = mean {
                    let mean = self.average(mean, gradient, decay, one);
                    let square = self.on("Square", [mean]);
                    variance = self.on("Sub", [variance, square]);
                }
                let size = self.root(variance, epsilon);
                let step = self.scaled(gradient, rate, size);
                self.update(velocity, |s, old| s.blend([old, momentum], [step, one]))
            }
            (
                "Adam" | "AdamWithAmsgrad",
                &[mean, squares, ref peak @ .., beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient],
            ) => {
                let (one, square) = (constant(&mut self.b, one), self.on("Square", [gradient]));
                let mut direction = self.average(mean, gradient, beta1, one);
                if is_nesterov {
                    let rest = self.on("Sub", [one, beta1]);
                    direction = self.blend([direction, beta1], [gradient, rest]);
                }
                let mut squares = self.average(squares, square, beta2, one);
                if let &[peak] = peak {
                    squares = self.update(peak, |s, old| s.on("Maximum", [old, squares]));
                }
                let [first_bias, second_bias] = [beta1_power, beta2_power].map(|power| self.on("Sub", [one, power]));
                let [correction, root] = [second_bias, squares].map(|x| self.on("Sqrt", [x]));
                let (rate, size) = (self.scaled(rate, correction, first_bias), self.on("AddV2", [root, epsilon]));
                self.scaled(direction, rate, size)
            }
            ("AdaMax", &[mean, peak, beta1_power, rate, beta1, beta2, epsilon, gradient]) => {
                let one = constant(&mut self.b, one);
                let direction = self.average(mean, gradient, beta1, one);
                let peak = self.update(peak, |s, old| {
                    let sizes = [s.on("Mul", [old, beta2]), s.on("Abs", [gradient])];
                    s.on("Maximum", sizes)
                });
                let factors = [self.on("AddV2", [peak, epsilon]), self.on("Sub", [one, beta1_power])];
                let size = self.on("Mul", factors);
                self.scaled(direction, rate, size)
            }
            _ => return None,
        })
    }

    /// Updates the own variables of an optimiser with penalties, and gives the new contents of the trained one.
    fn regularised(&mut self, optimiser: &str, operands: &[Value], one: Tensor) -> Option<Value> {
        match (optimiser, operands) {
            ("Ftrl" | "FtrlV2", &[variable, squares, linear, gradient, rate, l1, l2, ref shrinkage @ .., power]) => {
                let (weights, before, one) = (self.read(variable), self.read(squares), constant(&mut self.b, one));
                let (after, power) = (self.accumulate(squares, gradient), self.on("Neg", [power]));
                // The linear term may be kept times the rate, which then scales all else instead of dividing.
                let [scale, divisor] = if self.flag("multiply_linear_by_lr") { [rate, one] } else { [one, rate] };
                let [before, after] = [before, after].map(|sum| {
                    let raised = self.on("Pow", [sum, power]);
                    self.on("RealDiv", [raised, divisor])
                });
                let pull = shrinkage.iter().fold(gradient, |pull, &shrinkage| {
                    let twice = self.on("AddV2", [shrinkage, shrinkage]);
                    self.blend([pull, one], [weights, twice])
                });
                let fall = self.on("Sub", [before, after]);
                let change = self.blend([pull, scale], [weights, fall]);
                let linear = self.update(linear, |s, old| s.on("AddV2", [old, change]));
                let (twice, l1, against) =
                    (self.on("AddV2", [l2, l2]), self.on("Mul", [l1, scale]), self.on("Neg", [linear]));
                let size = self.blend([after, one], [twice, scale]);
                Some(self.shrunk(against, l1, size))
            }
            (
                "ProximalGradientDescent" | "ProximalAdagrad",
                &[variable, ref squares @ .., mut rate, l1, l2, gradient],
            ) => {
                if let &[squares] = squares {
                    let sum = self.accumulate(squares, gradient);
                    let root = self.on("Sqrt", [sum]);
                    rate = self.on("RealDiv", [rate, root]);
                }
                let (weights, against, one) = (self.read(variable), self.on("Neg", [rate]), constant(&mut self.b, one));
                let (moved, size) =
                    (self.blend([weights, one], [gradient, against]), self.blend([one, one], [rate, l2]));
                let l1 = self.on("Mul", [rate, l1]);
                Some(self.shrunk(moved, l1, size))
            }
            _ => None,
        }
    }

    /// `x`, moved toward zero by up to `l1`, over `size`.
    fn shrunk(&mut self, x: Value, l1: Value, size: Value) -> Value {
        let bounds = [self.on("Minimum", [x, l1]), self.on("Neg", [l1])];
        let clipped = self.on("Maximum", bounds);
        let rest = self.on("Sub", [x, clipped]);
        self.on("RealDiv", [rest, size])
    }
}
