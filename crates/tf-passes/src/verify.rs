//! The rules of each dialect. Passes index operands, results and regions as far as these guarantee them.

use litemill_ir::{DType, Error, Graph, Kind, Name, Node, Region, Result, Tensor, Type, Value, bail, ensure};
use litemill_mlir::{TFG_CONTROL, type_name};

use crate::bridge::{self, Replicate};
use crate::dataflow::SOURCE;
use crate::functions::{self, CALLS};
use crate::ops::*;
use crate::tfg::TFG_GRAPH;

/// Operators on two tensors of one element type, which broadcast.
const BINARY: &str = "Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Pow Maximum Minimum SquaredDifference Less \
                      LessEqual Greater GreaterEqual LogicalAnd LogicalOr";
/// Operators whose result has the type of their one operand.
const UNARY: &str = "Identity Neg Abs Exp Log Sqrt Rsqrt Square Sin Cos Tanh Sigmoid Relu Relu6 Softmax LogicalNot";

/// Checks every operator of the dialects `tf`, `tf_executor`, `tfg` and `tf_device`, and lists those that are wrong.
pub fn verify(g: &Graph) -> Result<()> {
    let check = |node| {
        let site = Site { g, node };
        match name(g, node).split_once('.') {
            Some(("tf", kind)) => site.tf(kind),
            Some(("tf_executor", kind)) => site.executor(kind),
            Some(("tf_device", kind)) => site.device(kind),
            Some(("tfg", _)) => site.tfg(),
            _ => Ok(()),
        }
        .map_err(|error| error.at(g.origin(node)))
    };
    Error::collect(g.all_nodes().into_iter().filter_map(|node| check(node).err()))
}

/// Whether one value could have both types. What a handle holds may be left out, and so may a reference.
fn is_compatible(a: &Type, b: &Type) -> bool {
    let is_reference = |name: &Name| name.ends_with("ref>");
    match (&a.kind, &b.kind) {
        (Kind::Opaque(name), _) | (_, Kind::Opaque(name)) if is_reference(name) => true,
        (Kind::Opaque(ours), Kind::Opaque(theirs)) => ours.split('<').next() == theirs.split('<').next(),
        _ => a.is_compatible(b),
    }
}

struct Site<'g> {
    g: &'g Graph,
    node: Node,
}

impl Site<'_> {
    fn operands(&self) -> &[Value] {
        self.g.operands(self.node)
    }

    fn results(&self) -> &[Value] {
        self.g.results(self.node)
    }

    fn owner(&self) -> &str {
        ancestors(self.g, self.node).nth(1).map_or("", |owner| name(self.g, owner))
    }

    fn counts(&self, operands: usize, results: usize) -> Result<()> {
        ensure!(self.operands().len() == operands, "it takes {operands} operands, not {}", self.operands().len());
        ensure!(self.results().len() == results, "it has {results} results, not {}", self.results().len());
        Ok(())
    }

    fn regions<const N: usize>(&self) -> Result<[Region; N]> {
        let regions = self.g.regions(self.node);
        regions.try_into().map_err(|_| Error::new(format!("it has {N} regions, not {}", regions.len())))
    }

    /// Checks that what `found` are fits the `expected` values.
    fn fit(&self, what: &str, found: &[Value], expected: &[Value]) -> Result<()> {
        ensure!(found.len() == expected.len(), "expected {} {what}s, found {}", expected.len(), found.len());
        for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
            let (found, expected) = (self.g.ty(*found), self.g.ty(*expected));
            ensure!(is_compatible(found, expected), "{what} {at} is {}, not {}", type_name(found), type_name(expected));
        }
        Ok(())
    }

    /// Checks that `region` takes `arguments` and gives `results`.
    fn runs(&self, region: Region, arguments: &[Value], results: &[Value]) -> Result<()> {
        self.fit("argument", self.g.arguments(region), arguments)?;
        self.fit("yielded value", self.g.yielded(region), results)
    }

    fn tf(&self, kind: &str) -> Result<()> {
        let (g, node, operands, results) = (self.g, self.node, self.operands(), self.results());
        if let Some(count) = foreign(g, node).and_then(litemill_tf::dialect::result_count) {
            self.counts(operands.len(), count)?;
        }
        ensure!(operands.iter().all(|&it| *g.ty(it) != control()), "only an island can wait for a control token");
        let is_in = |list: &str| list.split_whitespace().any(|listed| listed == kind);
        match kind.trim_start_matches("Stateless") {
            "Const" => {
                self.counts(0, 1)?;
                ensure!(attrs(g, node).get("value").is_some(), "the attribute `value` is missing");
                let ty = optional::<Tensor>(g, node, "value").map(|value| Type::of(&value));
                let fits = !g.ty(results[0]).is_tensor() || ty.is_none_or(|ty| ty.is_compatible(g.ty(results[0])));
                ensure!(fits, "its value is not a {}", type_name(g.ty(results[0])));
            }
            "ReadVariableOp" | "AssignVariableOp" | "AssignAddVariableOp" | "AssignSubVariableOp" => {
                self.counts(if kind == "ReadVariableOp" { 1 } else { 2 }, results.len())?;
                ensure!(is_resource(g, operands[0]), "its first operand must be a resource");
                let (held, value) =
                    (declared_contents(g.ty(operands[0])), results.first().unwrap_or(&operands[operands.len() - 1]));
                let fits = held.is_none_or(|held| is_compatible(&held, g.ty(*value)));
                ensure!(fits, "the variable does not hold a {}", type_name(g.ty(*value)));
            }
            "If" | "Case" => self.branches(&crate::control::parts(g, node)?, operands.get(1..).unwrap_or_default())?,
            "IfRegion" => self.counts(1, results.len()).and(self.branches(&self.regions::<2>()?, &[]))?,
            "CaseRegion" => self.counts(1, results.len()).and(self.branches(g.regions(node), &[]))?,
            "While" => self.repeat(&crate::control::parts(g, node)?)?,
            "WhileRegion" => self.repeat(&self.regions::<2>()?)?,
            "CrossReplicaSum" | "CollectivePermute" | "AllToAll" | "XlaAllReduce" => self.counts(2, 1)?,
            "TPUReplicatedOutput" | "TPUPartitionedOutput" | "TPUPartitionedOutputV2" => {
                self.counts(1, results.len())?
            }
            "TPUReplicatedInput" | "TPUPartitionedInput" | "TPUPartitionedInputV2" => {
                ensure!(!operands.is_empty(), "it needs an input");
            }
            "IdentityN" => self.fit("result", results, operands)?,
            _ if CALLS.contains(&name(g, node)) => self.runs(functions::callee(g, node)?, operands, results)?,
            _ if is_in(UNARY) => self.counts(1, 1).and_then(|()| self.fit("result", results, operands))?,
            _ if is_in(BINARY) => self.counts(2, 1).and_then(|()| self.broadcasts())?,
            _ => {}
        }
        Ok(())
    }

    fn broadcasts(&self) -> Result<()> {
        let [x, y, result] = [self.operands()[0], self.operands()[1], self.results()[0]].map(|it| type_of(self.g, it));
        if x.is_tensor() && y.is_tensor() {
            ensure!(x.dtype == y.dtype, "its operands are {} and {}", x.dtype, y.dtype);
            let shape = x.shape.broadcast(&y.shape).and_then(|shape| shape.unify(&result.shape));
            ensure!(shape.is_some(), "{} and {} don't broadcast to {}", x.shape, y.shape, result.shape);
        }
        Ok(())
    }

    fn branches(&self, branches: &[Region], arguments: &[Value]) -> Result<()> {
        ensure!(!self.operands().is_empty() && !branches.is_empty(), "it needs a condition and a branch");
        branches.iter().try_for_each(|&branch| self.runs(branch, arguments, self.results()))
    }

    /// Only element types are compared, since a carried value may change its shape.
    fn repeat(&self, parts: &[Region]) -> Result<()> {
        let g = self.g;
        let lists = [g.arguments(parts[0]), g.arguments(parts[1]), g.yielded(parts[1]), self.results()];
        for (what, values) in ["its condition takes", "its body takes", "its body gives", "it gives"].iter().zip(lists)
        {
            let fits = |(&a, &b): (&Value, &Value)| is_compatible(&unranked(g, a), &unranked(g, b));
            ensure!(
                values.len() == self.operands().len(),
                "{what} {} values, not {}",
                values.len(),
                self.operands().len()
            );
            ensure!(values.iter().zip(self.operands()).all(fits), "{what} other types than its operands have");
        }
        ensure!(!g.yielded(parts[0]).is_empty(), "its condition gives no value");
        Ok(())
    }

    /// Checks a graph whose nodes are all `is_allowed`, and which ends with its results and then tokens.
    fn graph(&self, token: &Type, is_allowed: impl Fn(&str) -> bool) -> Result<()> {
        let (g, [region]) = (self.g, self.regions()?);
        self.counts(0, self.results().len())?;
        for inner in body(g, region) {
            require!(g, inner, is_allowed(name(g, inner)), "it can't stand directly in a `{}`", name(g, self.node));
        }
        let data = g.yielded(region).iter().take_while(|&&value| g.ty(value) != token).count();
        let (data, tokens) = g.yielded(region).split_at(data);
        ensure!(tokens.iter().all(|&value| g.ty(value) == token), "it must fetch its data before its control tokens");
        self.fit("argument", g.arguments(region), &[])?;
        self.fit("fetched value", data, self.results())
    }

    /// The results before the control token.
    fn data_results(&self, token: &Type) -> Result<&[Value]> {
        let split = self.results().split_last().filter(|(last, _)| self.g.ty(**last) == token);
        split.map(|(_, data)| data).ok_or_else(|| Error::new("its last result must be a control token"))
    }

    fn executor(&self, kind: &str) -> Result<()> {
        let g = self.g;
        if kind == "graph" {
            return self.graph(&control(), |inner| inner.starts_with("tf_executor.") && inner != GRAPH);
        }
        ensure!(self.owner() == GRAPH, "it must stand directly in a `{GRAPH}`");
        let data = self.operands().iter().take_while(|&&operand| *g.ty(operand) != control()).count();
        ensure!(self.operands()[data..].iter().all(|&it| *g.ty(it) == control()), "its control tokens must come last");
        let expected = match kind {
            "island" => {
                let [region] = self.regions()?;
                ensure!(
                    g.captures(self.node).iter().all(|&it| *g.ty(it) != control()),
                    "it uses a control token inside"
                );
                self.runs(region, &[], self.data_results(&control())?)?;
                0
            }
            "ControlTrigger" | "NextIteration.Source" => 0,
            "Enter" | "Exit" | "LoopCond" => 1,
            "Switch" | "_SwitchN" | "NextIteration.Sink" => 2,
            "Merge" => data.max(1),
            _ => bail!("the dialect `tf_executor` has no such operator"),
        };
        ensure!(data == expected, "it takes {expected} operands besides control tokens, not {data}");
        if kind == "Switch" && g.ty(self.operands()[1]).is_tensor() {
            ensure!(g.dtype(self.operands()[1]) == DType::Bool, "its predicate must be boolean");
        }
        if kind == "NextIteration.Sink" {
            let source = made_by(g, self.operands()[0], &[SOURCE]).filter(|&it| g.results(it).len() == 3);
            ensure!(
                source.is_some_and(|it| g.results(it)[1] == self.operands()[0]),
                "it needs the token of a `{SOURCE}`"
            );
            return self.counts(self.operands().len(), 0);
        }
        let outputs = match kind {
            "ControlTrigger" => 0,
            "Enter" | "Exit" | "LoopCond" => 1,
            "Switch" | "Merge" | "NextIteration.Source" => 2,
            "_SwitchN" => attr(g, self.node, "num_outs")?,
            _ => return Ok(()),
        };
        let found = self.data_results(&control())?.len();
        ensure!(found == outputs, "it has {outputs} results besides its control token, not {found}");
        ensure!(kind != "Enter" || attrs(g, self.node).get("frame_name").is_some(), "it needs a frame");
        self.regions::<0>().map(drop)
    }

    fn tfg(&self) -> Result<()> {
        let token = Type::opaque(TFG_CONTROL);
        if name(self.g, self.node) == TFG_GRAPH {
            return self.graph(&token, |inner| inner.starts_with("tfg.") && inner != TFG_GRAPH);
        }
        ensure!(self.owner() == TFG_GRAPH, "it must stand in a `tfg.graph` or a `tfg.func`");
        ensure!(self.operands().is_sorted_by_key(|&it| *self.g.ty(it) == token), "its control tokens must come last");
        let outputs = self.regions::<0>().and(self.data_results(&token))?.len();
        match name(self.g, self.node) {
            "tfg.NextIteration.Source" => ensure!(outputs == 1, "it has one result besides its control token"),
            "tfg.NextIteration.Sink" => self.counts(self.operands().len().max(2), 1)?,
            _ => {}
        }
        Ok(())
    }

    fn device(&self, kind: &str) -> Result<()> {
        let (g, node, results) = (self.g, self.node, self.results());
        match kind {
            "cluster" | "launch" | "parallel_execute" => {
                let regions = g.regions(node);
                match kind {
                    "parallel_execute" => ensure!(!regions.is_empty(), "it needs a region"),
                    "launch" => attr::<Name>(g, node, "device").and(self.regions::<1>()).map(drop)?,
                    _ => self.regions::<1>().map(drop)?,
                }
                self.counts(0, results.len())?;
                regions.iter().try_for_each(|&region| self.fit("argument", g.arguments(region), &[]))?;
                let yielded: Vec<Value> = regions.iter().flat_map(|&region| g.yielded(region)).copied().collect();
                self.fit("yielded value", &yielded, results)
            }
            "cluster_func" => self.runs(functions::callee(g, node)?, self.operands(), results),
            "replicate" => {
                let replicate = Replicate::of(g, node)?;
                for (inputs, &argument) in replicate.inputs(self.operands()).zip(g.arguments(replicate.region)) {
                    self.fit("input", inputs, &vec![argument; inputs.len()])?;
                }
                for (alias, devices) in bridge::devices(g, node)? {
                    ensure!(devices.len() == replicate.count, "`{alias}` must list a device for each replica");
                }
                let yielded = g.yielded(replicate.region);
                self.counts(self.operands().len(), yielded.len().saturating_mul(replicate.count))?;
                results
                    .chunks(replicate.count)
                    .zip(yielded)
                    .try_for_each(|(own, &it)| self.fit("result", own, &vec![it; own.len()]))
            }
            _ => bail!("the dialect `tf_device` has no such operator"),
        }
    }
}
