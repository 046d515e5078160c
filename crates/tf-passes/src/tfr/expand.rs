//! Interprets a definition, and adds the `tf` operators that it calls.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attr, AttrValue, Attrs, Builder, DType, Error, Name, Node, OpKind, Region, Result, Type, Value, Values, bail,
    ensure,
};
use litemill_tf::dialect;
use rustc_hash::FxHashMap;

use super::library::{Library, Parameter, Signature};
use super::quantized::Grids;
use super::scalars;
use crate::ops::{CONST, add, attr, attrs, name};

/// Calls, branches and loops may nest this deep.
const MAX_DEPTH: usize = 40;
/// One node's definition may run this many operations.
const MAX_STEPS: usize = 1_000_000;

/// What a value of a definition is for one node.
#[derive(Clone)]
pub(super) enum Item {
    Tensor(Value),
    List(Vec<Value>),
    /// With the type of its numbers, if that was written.
    Attribute(Attr, Option<DType>),
}

impl Item {
    fn values(&self) -> &[Value] {
        match self {
            Self::Tensor(value) => std::slice::from_ref(value),
            Self::List(values) => values,
            Self::Attribute(..) => &[],
        }
    }

    fn attribute(&self) -> Option<&Attr> {
        if let Self::Attribute(attr, _) = self { Some(attr) } else { None }
    }
}

fn flattened(items: &[Item]) -> Values {
    items.iter().flat_map(Item::values).copied().collect()
}

/// Deals `values` out to tensors and to at most one list, which takes what is left.
fn grouped(values: &[Value], are_lists: &[bool]) -> Result<Vec<Item>> {
    let (lists, mut rest) = (are_lists.iter().filter(|&&is_list| is_list).count(), values);
    let singles = are_lists.len() - lists;
    let fits = if lists == 0 { values.len() == singles } else { lists == 1 && values.len() >= singles };
    ensure!(fits, "expected {singles} tensors{}, found {}", if lists == 0 { "" } else { " and a list" }, values.len());
    let item = |&is_list: &bool| {
        let own = rest.split_off(..if is_list { values.len() - singles } else { 1 }).unwrap_or_default();
        if is_list { Item::List(own.into()) } else { Item::Tensor(own[0]) }
    };
    Ok(are_lists.iter().map(item).collect())
}

fn lists_among(parameters: &[Parameter]) -> Vec<bool> {
    parameters
        .iter()
        .filter_map(|it| if let Parameter::Data { is_list, .. } = it { Some(*is_list) } else { None })
        .collect()
}

/// Adds the attribute arguments that `given` lacks: by name from `named`, or else their defaults.
fn completed(signature: &Signature, mut given: Vec<Item>, named: &Attrs) -> Result<Vec<Item>> {
    for parameter in signature.arguments.iter().skip(given.len()) {
        let Parameter::Attribute { name, default } = parameter else { bail!("`@{}` lacks a tensor", signature.name) };
        let Some(attr) = named.get(name).or(default.as_ref()) else {
            bail!("`@{}` needs the attribute `{name}`, which has no `tfr.default`", signature.name)
        };
        given.push(Item::Attribute(attr.clone(), None));
    }
    Ok(given)
}

type Frame = FxHashMap<Value, Item>;

pub(super) struct Expander<'a> {
    library: &'a Library<'a>,
    pub grids: &'a Grids,
    /// Builds in the model.
    pub b: Builder<'a>,
    depth: usize,
    steps: usize,
}

impl<'a> Expander<'a> {
    pub fn new(library: &'a Library<'a>, grids: &'a Grids, b: Builder<'a>) -> Self {
        Self { library, grids, b, depth: 0, steps: 0 }
    }

    /// What stands for the results of the model's `node`.
    pub fn node(&mut self, node: Node) -> Result<Values> {
        let (op, operands) = (name(&self.b, node).to_owned(), Values::from(self.b.operands(node)));
        let results = self.defined(&op, &operands, &attrs(&self.b, node))?;
        let needed = self.b.results(node).len();
        ensure!(results.len() >= needed, "it has {needed} results, but its definition gives {}", results.len());
        Ok(results)
    }

    fn defined(&mut self, op: &str, operands: &[Value], named: &Attrs) -> Result<Values> {
        let Some(signature) = self.library.definition(op) else { bail!("`{op}` has no definition") };
        let given = grouped(operands, &lists_among(&signature.arguments))?;
        Ok(flattened(&self.region(signature.body, completed(signature, given, named)?, &mut Frame::default())?))
    }

    fn region(&mut self, region: Region, arguments: Vec<Item>, frame: &mut Frame) -> Result<Vec<Item>> {
        ensure!(self.depth < MAX_DEPTH, "definitions nest more than {MAX_DEPTH} deep; one may be calling itself");
        let g = self.library.g;
        let typed = |value: Value, item| match item {
            Item::Attribute(attr, dtype) => {
                (value, Item::Attribute(attr, scalars::element_type(g.ty(value)).or(dtype)))
            }
            data => (value, data),
        };
        frame.extend(g.arguments(region).iter().zip(arguments).map(|(&value, item)| typed(value, item)));
        self.depth += 1;
        for node in g.nodes(region) {
            self.steps += 1;
            ensure!(self.steps < MAX_STEPS, "its definition runs more than {MAX_STEPS} operations");
            let operands: Option<Vec<Item>> =
                g.operands(node).iter().map(|operand| frame.get(operand).cloned()).collect();
            let operands = operands.ok_or_else(|| Error::new("an operand has no value").at(g.origin(node)))?;
            if g.kind(node) == OpKind::Yield {
                self.depth -= 1;
                return Ok(operands);
            }
            let results = self.operation(node, operands, frame).map_err(|error| error.at(g.origin(node)))?;
            frame.extend(g.results(node).iter().zip(results).map(|(&value, item)| typed(value, item)));
        }
        bail!("a region has no end")
    }

    fn operation(&mut self, node: Node, operands: Vec<Item>, frame: &mut Frame) -> Result<Vec<Item>> {
        use Item::*;
        let g = self.library.g;
        let (op, named, regions) = (name(g, node), attrs(g, node), g.regions(node));
        let gives_list = |&result: &Value| *g.ty(result) == Type::opaque("!tfr.tensor_list");
        let are_lists = g.results(node).iter().map(gives_list).collect_vec();
        let plain = |attr| Attribute(attr, None);
        Ok(vec![match (op, &operands[..]) {
            ("tfr.call", _) => return self.call(&attr::<Name>(g, node, "callee")?, operands, &named, &are_lists),
            ("scf.if", [Attribute(holds, _)]) => {
                return self.region(regions[usize::from(scalars::integer(holds)? == 0)], Vec::new(), frame);
            }
            ("scf.for", [Attribute(start, _), Attribute(limit, _), Attribute(step, _), initial @ ..]) => {
                let step = usize::try_from(scalars::integer(step)?).ok().filter(|&step| step > 0);
                let step = step.ok_or_else(|| Error::new("a loop's step must be positive"))?;
                let mut indices = (scalars::integer(start)?..scalars::integer(limit)?).step_by(step);
                return indices.try_fold(initial.to_vec(), |carried, index| {
                    self.region(regions[0], [vec![plain(Attr::Int(index))], carried].concat(), frame)
                });
            }
            ("tfr.constant" | "arith.constant" | "tf.Const", []) => match named.get("value") {
                Some(Attr::Tensor(tensor)) if op != "tfr.constant" => Tensor(self.b.tensor((**tensor).clone())),
                value => plain(value.cloned().ok_or_else(|| Error::new("a constant needs a `value`"))?),
            },
            ("tfr.constant_tensor", [Attribute(attr, dtype)]) => {
                let written = scalars::element_type(g.ty(g.results(node)[0]));
                Tensor(self.b.tensor(scalars::tensor(attr, written.or(*dtype))?))
            }
            ("tfr.cast" | "tfr.quant_raw_data" | "shape.to_extent_tensor", [same]) => same.clone(),
            ("tfr.get_shape", &[Tensor(x)]) => Tensor(self.tf("Shape", &[x], [("out_type", DType::I64.to_attr())])?),
            ("tfr.get_element_type", &[Tensor(x)]) => plain(self.b.dtype(x).to_attr()),
            ("tfr.get_length", [List(list)]) => plain(list.len().to_attr()),
            ("tfr.get_element", [List(list), Attribute(index, _)]) => {
                let index = scalars::integer(index)?;
                let element = usize::try_from(index).ok().and_then(|index| list.get(index));
                Tensor(*element.ok_or_else(|| Error::new(format!("a list of {} has no element {index}", list.len())))?)
            }
            ("tfr.equal", [Attribute(x, _), Attribute(y, _)]) => plain(Attr::Bool(x == y)),
            ("tfr.build_list", _) if are_lists == [true] => List(flattened(&operands).into_vec()),
            ("tfr.build_list", _) => {
                let dtype = if let Some(Attribute(_, dtype)) = operands.first() { *dtype } else { None };
                ensure!(!operands.iter().any(|it| matches!(it, Attribute(Attr::List(_), _))), "lists can't be nested");
                Attribute(Attr::List(operands.iter().filter_map(Item::attribute).cloned().collect()), dtype)
            }
            _ if op.starts_with("tfr.quant_") => return self.quantization(op, &operands),
            _ if self.library.defines(op) => {
                return grouped(&self.defined(op, &flattened(&operands), &named)?, &are_lists);
            }
            _ if op.starts_with("tf.") => return self.undeclared(op, &operands, named, &are_lists),
            _ => {
                let scalars = operands.iter().filter_map(Item::attribute).collect_vec();
                plain(scalars::compute(op.trim_start_matches("arith."), named.get("predicate"), &scalars)?)
            }
        }])
    }

    fn call(&mut self, callee: &str, operands: Vec<Item>, named: &Attrs, are_lists: &[bool]) -> Result<Vec<Item>> {
        if let Some(signature) = self.library.definition(callee) {
            return self.region(signature.body, completed(signature, operands, named)?, &mut Frame::default());
        }
        let op = self.library.operator(callee).ok_or_else(|| Error::new(format!("`@{callee}` is unknown")))?;
        let mut attributes: Attrs = named.iter().filter(|(key, _)| &**key != "callee").cloned().collect();
        let Some(signature) = self.library.declaration(callee) else {
            return self.undeclared(&op, &operands, attributes, are_lists);
        };
        let mut operands = completed(signature, operands, named)?;
        // TensorFlow's generator passes a number where a tensor of it is meant.
        for (parameter, item) in signature.arguments.iter().zip(&mut operands) {
            if let (Parameter::Data { derives, .. }, Item::Attribute(attr, dtype)) = (parameter, &*item) {
                let fixed =
                    derives.first().and_then(|name| scalars::element_type(&Type::opaque(name.strip_suffix('_')?)));
                *item = Item::Tensor(self.b.tensor(scalars::tensor(attr, fixed.or(*dtype))?));
            }
        }
        for (parameter, item) in signature.arguments.iter().zip(&operands) {
            let derived = match (parameter, item) {
                (Parameter::Attribute { name, .. }, Item::Attribute(attr, _)) => vec![(name, attr.clone())],
                (Parameter::Data { derives, .. }, _) => derives.iter().zip(self.derived(item, derives.len())).collect(),
                _ => Vec::new(),
            };
            // A name such as `i32_` stands for a fixed type, and is no attribute.
            for (name, attr) in derived.into_iter().filter(|(name, _)| !name.ends_with('_')) {
                attributes = attributes.with(name, attr);
            }
        }
        if let (CONST, Some(value)) = (&*op, attributes.get("value")) {
            return Ok(vec![Item::Tensor(self.b.tensor(scalars::tensor(value, attributes.optional("dtype")?)?))]);
        }
        grouped(&self.add(&op, &flattened(&operands), attributes, are_lists.len())?, are_lists)
    }

    /// The `count` attributes that `item` implies: its type, or of a list its types, or its length and its one type.
    fn derived(&self, item: &Item, count: usize) -> Vec<Attr> {
        let types = item.values().iter().map(|&value| self.b.dtype(value).to_attr()).collect_vec();
        match item {
            Item::List(_) if count == 1 => vec![Attr::List(types)],
            Item::List(list) => [list.len().to_attr()].into_iter().chain(types).collect(),
            _ => types,
        }
    }

    fn undeclared(&mut self, op: &str, operands: &[Item], attributes: Attrs, are_lists: &[bool]) -> Result<Vec<Item>> {
        let attributes = attributes.with(dialect::LACKS_TYPES, Attr::Bool(true));
        grouped(&self.add(op, &flattened(operands), attributes, are_lists.len())?, are_lists)
    }

    /// Adds one of TensorFlow's operators that has one result.
    pub fn tf<const N: usize>(&mut self, op: &str, operands: &[Value], attributes: [(&str, Attr); N]) -> Result<Value> {
        let attributes = attributes.into_iter().chain([(dialect::LACKS_TYPES, Attr::Bool(true))]).collect();
        Ok(self.add(&format!("tf.{op}"), operands, attributes, 1)?[0])
    }

    /// The results have the types of the core form if that can be built already, or else those of the registry. An
    /// operator that is in neither has `count` results like its first operand.
    fn add(&mut self, name: &str, operands: &[Value], attributes: Attrs, count: usize) -> Result<Values> {
        let mut op = Foreign { name: name.into(), attributes, has_effect: false };
        op.has_effect = dialect::is_stateful(&op) == Some(true);
        let dtype = operands.first().map_or(DType::F32, |&first| self.b.dtype(first));
        let registered = dialect::result_types(&op, dtype, count)?;
        let lower = |b: &mut Builder, _: &[Value]| {
            litemill_tf::lower_one(b, name.trim_start_matches("tf."), op.attributes.clone(), operands, registered.len())
        };
        let trial =
            operands.iter().all(|&operand| self.b.ty(operand).is_tensor()).then(|| self.b.new_region([], lower));
        let types = match trial {
            Some(Ok(region)) => {
                let types = self.b.general_types(self.b.yielded(region));
                self.b.graph_mut().clear_region(region);
                if types.iter().all(Type::is_tensor) { types } else { registered }
            }
            _ => registered,
        };
        Ok(add(&mut self.b, op, operands, types))
    }
}
