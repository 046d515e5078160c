//! Runs whole functions.

use std::collections::BTreeMap;
use std::rc::Rc;

use litemill_kernels::{self as kernels, Generator, naturals};
use rustc_hash::{FxHashMap, FxHashSet};

use super::apply;
use super::kernel::natural;
use super::list::List;
use crate::tensor::Bool;
use crate::{Error, Graph, Name, Node, Op, Region, Result, Role, Shape, Tensor, Type, Value, bail, ensure};

/// Regions that are running at once, counting the bodies of called functions.
const MAX_DEPTH: usize = 128;

/// Is shown each tensor as it is bound to a value. An error from it ends the run.
pub type Observer<'a> = dyn FnMut(Value, &Tensor) -> Result<()> + 'a;

/// Runs a graph's functions, and keeps its variables and random streams from one call to the next.
pub struct Interpreter<'g> {
    graph: &'g Graph,
    variables: BTreeMap<Name, Tensor>,
    generators: FxHashMap<[i64; 2], Generator>,
    schedules: FxHashMap<Region, Rc<Schedule>>,
    fuel: u64,
    is_initialised: bool,
}

#[derive(Clone)]
enum Datum {
    Tensor(Tensor),
    List(List),
}

/// The values of one call of a function.
type Frame = FxHashMap<Value, Datum>;

/// A region's nodes, each with the region's values that nothing needs after it.
type Schedule = Vec<(Node, Vec<Value>)>;

impl<'g> Interpreter<'g> {
    /// How many regions one call may enter, unless [`with_fuel`](Self::with_fuel) says otherwise.
    pub const DEFAULT_FUEL: u64 = 10_000_000;

    pub fn new(graph: &'g Graph) -> Self {
        let initial = graph.variables().iter().filter_map(|(name, it)| Some((name.clone(), it.initial.clone()?)));
        Self {
            graph,
            variables: initial.collect(),
            generators: FxHashMap::default(),
            schedules: FxHashMap::default(),
            fuel: Self::DEFAULT_FUEL,
            is_initialised: false,
        }
    }

    /// Limits the regions that one call may enter, so that an endless loop is an error.
    pub fn with_fuel(self, fuel: u64) -> Self {
        Self { fuel, ..self }
    }

    /// The variables that have a value by now.
    pub fn variables(&self) -> &BTreeMap<Name, Tensor> {
        &self.variables
    }

    /// The results of the function `name`. The first call runs the graph's initialisers before it.
    pub fn call(&mut self, name: &str, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.observe(name, inputs, &mut |_, _| Ok(()))
    }

    /// As [`call`](Self::call), showing `observer` every tensor on the way.
    pub fn observe(&mut self, name: &str, inputs: &[Tensor], observer: &mut Observer) -> Result<Vec<Tensor>> {
        let g = self.graph;
        let body = g.function(name)?.body;
        for (index, (input, &argument)) in inputs.iter().zip(g.arguments(body)).enumerate() {
            let (given, expected) = (Type::of(input), g.ty(argument));
            ensure!(given.is_compatible(expected), "input {index} of `{name}` is {expected}, not {given}");
        }
        let is_first = !std::mem::replace(&mut self.is_initialised, true);
        let mut run = Run { fuel: self.fuel, depth: 0, state: self, observer };
        for function in g.functions().iter().filter(|function| is_first && function.role == Role::Init) {
            run.region(function.body, Vec::new(), &mut Frame::default())?;
        }
        tensors(run.region(body, inputs.iter().cloned().map(Datum::Tensor).collect(), &mut Frame::default())?)
    }

    /// Operators with the same seeds draw from one stream, so the numbers don't depend on a node's identity.
    fn generator(&mut self, seed: i64, seed2: i64) -> &mut Generator {
        let start = || Generator::new(Generator::new(seed as u64).bits() ^ seed2 as u64);
        self.generators.entry([seed, seed2]).or_insert_with(start)
    }

    /// Computes an operator that takes and gives tensors.
    fn on_tensors(&mut self, op: &Op, args: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![match (op, args) {
            (Op::Random(op), [shape]) => {
                self.generator(op.seed, op.seed2).floats(op.distribution, op.dtype, &naturals(shape)?)?
            }
            (Op::Multinomial(op), [logits, count]) => {
                self.generator(op.seed, op.seed2).multinomial(logits, natural(count)?, op.dtype)?
            }
            (Op::ReadVar(op), []) => {
                let unset = || Error::new(format!("the variable `{}` is read before it has a value", op.variable));
                self.variables.get(&op.variable).ok_or_else(unset)?.clone()
            }
            (Op::AssignVar(op), [value]) => {
                self.variables.insert(op.variable.clone(), value.clone());
                return Ok(Vec::new());
            }
            (Op::TableFind(op), [keys, default]) => {
                let table = self.graph.table(&op.table)?;
                kernels::table_find(&table.keys, &table.values, keys, default)?
            }
            _ => return apply(op, args),
        }])
    }
}

fn schedule(g: &Graph, region: Region) -> Schedule {
    let mut needed_later = FxHashSet::default();
    let mut steps: Schedule = g.nodes(region).map(|node| (node, Vec::new())).collect();
    for (node, dying) in steps.iter_mut().rev() {
        let own = g.inputs(*node).into_iter().filter(|&value| g.region_of(value) == Some(region));
        dying.extend(own.filter(|&value| needed_later.insert(value)));
    }
    steps
}

/// One call from outside.
struct Run<'a, 'g, 'o> {
    state: &'a mut Interpreter<'g>,
    observer: &'a mut Observer<'o>,
    fuel: u64,
    depth: usize,
}

impl Run<'_, '_, '_> {
    fn region(&mut self, region: Region, arguments: Vec<Datum>, frame: &mut Frame) -> Result<Vec<Datum>> {
        ensure!(self.depth < MAX_DEPTH, "calls and regions nest deeper than the limit of {MAX_DEPTH}");
        ensure!(self.fuel > 0, "the run passed its limit of {} loop trips and calls", self.state.fuel);
        self.fuel -= 1;
        self.depth += 1;
        let g = self.state.graph;
        self.bind(g.arguments(region), arguments, frame)?;
        let steps = self.state.schedules.entry(region).or_insert_with(|| Rc::new(schedule(g, region))).clone();
        let mut yielded = Vec::new();
        for (node, dying) in steps.iter() {
            yielded = self.step(*node, dying, frame).map_err(|error| error.at(g.origin(*node)))?;
        }
        self.depth -= 1;
        Ok(yielded)
    }

    /// Runs `node`, and gives what it yields, if anything.
    fn step(&mut self, node: Node, dying: &[Value], frame: &mut Frame) -> Result<Vec<Datum>> {
        let g = self.state.graph;
        let operands = g.operands(node).iter().map(|operand| frame.get(operand).cloned()).collect::<Option<Vec<_>>>();
        let operands = operands.ok_or_else(|| Error::new("an operand is used before it is defined"))?;
        let free = |frame: &mut Frame| dying.iter().for_each(|value| drop(frame.remove(value)));
        // Letting go first leaves a list with one owner, which can then change it in place.
        if g.regions(node).is_empty() {
            free(frame);
        }
        let results = match (g.op(node), g.regions(node)) {
            (Op::Yield(_), _) => return Ok(operands),
            (Op::Foreign(op), _) => bail!("`{}` can't be evaluated until it is lowered", op.name),
            (Op::If(_), &[then, otherwise]) => {
                self.region(if holds(operands)? { then } else { otherwise }, Vec::new(), frame)?
            }
            (Op::While(_), &[test, body]) => {
                let mut carried = operands;
                while holds(self.region(test, carried.clone(), frame)?)? {
                    carried = self.region(body, carried, frame)?;
                }
                carried
            }
            (Op::Composite(_), &[body]) => self.region(body, operands, frame)?,
            (Op::Call(op), _) => self.region(g.function(&op.callee)?.body, operands, &mut Frame::default())?,
            (op, _) if op.kind().takes_only_tensors() => {
                self.state.on_tensors(op, &tensors(operands)?)?.into_iter().map(Datum::Tensor).collect()
            }
            _ => on_list(g, node, operands)?,
        };
        free(frame);
        self.bind(g.results(node), results, frame)?;
        Ok(Vec::new())
    }

    fn bind(&mut self, values: &[Value], data: Vec<Datum>, frame: &mut Frame) -> Result<()> {
        ensure!(values.len() == data.len(), "expected {} values, found {}", values.len(), data.len());
        for (&value, datum) in values.iter().zip(data) {
            if let Datum::Tensor(tensor) = &datum {
                (self.observer)(value, tensor)?;
            }
            if !self.state.graph.uses(value).is_empty() {
                frame.insert(value, datum);
            }
        }
        Ok(())
    }
}

fn on_list(g: &Graph, node: Node, operands: Vec<Datum>) -> Result<Vec<Datum>> {
    let mut operands = operands.into_iter();
    let (first, rest) = (operands.next(), tensors(operands)?);
    let inferred: &Shape = g.operands(node).first().map_or(&Shape::Unranked, |&list| g.shape(list));
    Ok(vec![match (g.op(node), first, &rest[..]) {
        (Op::ListNew(op), Some(Datum::Tensor(shape)), [length]) => {
            Datum::List(List::new(op.dtype, &shape, natural(length)?)?)
        }
        (Op::ListFromTensor(_), Some(Datum::Tensor(x)), []) => Datum::List(List::from_tensor(&x)?),
        (Op::ListGet(_), Some(Datum::List(list)), [index]) => Datum::Tensor(list.get(natural(index)?, inferred)?),
        (Op::ListSet(_), Some(Datum::List(list)), [index, x]) => Datum::List(list.with(natural(index)?, x.clone())?),
        (Op::ListResize(_), Some(Datum::List(list)), [length]) => Datum::List(list.resized(natural(length)?)?),
        (Op::ListLen(_), Some(Datum::List(list)), []) => Datum::Tensor(Tensor::scalar(list.len() as i32)),
        (Op::ListStack(_), Some(Datum::List(list)), []) => Datum::Tensor(list.stack(inferred)?),
        (Op::ListConcat(_), Some(Datum::List(list)), []) => {
            return Ok(list.concat(inferred)?.map(Datum::Tensor).into());
        }
        (op, ..) => bail!("`{}` has operands that don't fit it", op.kind()),
    }])
}

fn tensors(data: impl IntoIterator<Item = Datum>) -> Result<Vec<Tensor>> {
    let tensor = |datum| match datum {
        Datum::Tensor(tensor) => Ok(tensor),
        Datum::List(_) => bail!("expected a tensor, found a list"),
    };
    data.into_iter().map(tensor).collect()
}

fn holds(condition: Vec<Datum>) -> Result<bool> {
    match &tensors(condition)?[..] {
        [flag] if flag.len() == 1 => Ok(flag.values::<Bool>()?[0].get()),
        _ => bail!("a condition is one boolean"),
    }
}
