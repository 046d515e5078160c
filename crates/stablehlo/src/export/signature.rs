//! Makes a pure function of each signature. StableHLO has no state, so a variable that the model writes is passed in
//! and out.

use std::collections::BTreeSet;

use litemill_ir::{Function, LoopPart, Mapping, Region, Role, Translate};

use super::prelude::*;

/// Attributes of arguments and results: the name of an input or output, or that of a variable and its first value.
pub(crate) const NAME: &str = "litemill.name";
const VARIABLE: &str = "litemill.variable";
const INITIAL_VALUE: &str = "litemill.initial_value";

const MAIN: &str = "main";

/// The variables that `nodes` write, and with `or_read` those that they read.
fn variables(g: &Graph, nodes: &[Node], or_read: bool) -> BTreeSet<Name> {
    let variable = |&node: &Node| match g.op(node) {
        Op::AssignVar(op) => Some(op.variable.clone()),
        Op::ReadVar(op) if or_read => Some(op.variable.clone()),
        _ => None,
    };
    nodes.iter().filter_map(variable).collect()
}

/// Keeps only the signatures, of which the first is `main` unless one has that key.
pub(super) fn make_functions(g: &mut Graph) -> Result<()> {
    g.retain_functions(Function::is_entry);
    ensure!(!g.functions().is_empty(), "the model has no signature to convert");
    let (changing, has_main) = (variables(g, &g.all_nodes(), false), g.function(MAIN).is_ok());
    let mut functions = Vec::new();
    for function in g.functions().to_vec() {
        let name = if has_main || !functions.is_empty() { function.name.clone() } else { MAIN.into() };
        functions.push(Function { name, ..pure(g, function, &changing)? });
    }
    g.set_functions(functions)
}

fn pure(g: &mut Graph, function: Function, changing: &BTreeSet<Name>) -> Result<Function> {
    let Function { name, role: Role::Entry { inputs, outputs }, body, .. } = function else {
        bail!("expected a signature")
    };
    let nodes = g.walk(body);
    let (used, written) = (variables(g, &nodes, true), variables(g, &nodes, false));
    let taken = used.intersection(changing).cloned().collect_vec();

    let named = |key: &str, name: &Name| Attrs::from_iter([(key, name.to_attr())]);
    let mut arguments = inputs.iter().map(|name| named(NAME, name)).collect_vec();
    let mut types = g.arguments(body).iter().map(|&argument| g.ty(argument).clone()).collect_vec();
    for name in &taken {
        let variable = g.variable(name)?;
        let initial = variable.initial.iter().map(|initial| (INITIAL_VALUE, initial.to_attr()));
        arguments.push(initial.chain([(VARIABLE, name.to_attr())]).collect());
        types.push(variable.ty.clone());
    }
    let results = outputs.iter().map(|name| named(NAME, name)).chain(written.iter().map(|name| named(VARIABLE, name)));
    let attributes = attrs![arg_attrs: arguments, res_attrs: results.collect_vec()];

    let thread = |b: &mut Builder, arguments: &[Value]| {
        let (given, values) = arguments.split_at(inputs.len());
        let mut state = State { mapping: Mapping::default(), names: &taken, values: values.into() };
        let mut results = state.region(b, body, given)?;
        results.extend(izip!(&taken, state.values).filter(|(name, _)| written.contains(*name)).map(|(_, value)| value));
        Ok(results)
    };
    let body = if used.is_empty() { body } else { Builder::at_end(g, body).new_region(types, thread)? };
    let role = Role::Entry { inputs: [inputs, taken].concat(), outputs: outputs.into_iter().chain(written).collect() };
    Ok(Function { name, role, body, attributes })
}

/// Builds a function again, with the variables' values carried through it.
struct State<'a> {
    mapping: Mapping,
    /// Sorted.
    names: &'a [Name],
    /// What each holds at the place that is being built.
    values: Values,
}

impl State<'_> {
    /// What `region` yields if the variables start as `values`, and then what they end as.
    fn run(&mut self, b: &mut Builder, region: Region, arguments: &[Value], values: &[Value]) -> Result<Values> {
        self.values = values.into();
        let mut results = self.region(b, region, arguments)?;
        results.extend_from_slice(&self.values);
        Ok(results)
    }
}

impl Translate for State<'_> {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        let (regions, count) = (b.regions(node).to_vec(), b.results(node).len());
        let results = match (b.op(node).clone(), &regions[..]) {
            (Op::ReadVar(ReadVar { variable }), _) => {
                let value = match (self.names.binary_search(&variable), b.variable(&variable)?.initial.clone()) {
                    (Ok(at), _) => self.values[at],
                    (_, Some(initial)) => b.tensor(initial),
                    _ => bail!("the variable `{variable}` is read, but never given a value"),
                };
                return Ok([value][..].into());
            }
            (Op::AssignVar(AssignVar { variable }), _) => {
                if let Ok(at) = self.names.binary_search(&variable) {
                    self.values[at] = operands[0];
                }
                return Ok(Values::new());
            }
            (Op::If(_), &[then, otherwise]) if b.writes_state(node) => {
                let before = self.values.clone();
                b.if_else(operands[0], |b, holds| self.run(b, if holds { then } else { otherwise }, &[], &before))?
            }
            (Op::While(_), &[test, body]) if b.writes_state(node) => {
                b.loop_from_parts(&[operands, &self.values[..]].concat(), |b, part, carried| {
                    let (arguments, values) = carried.split_at(count);
                    if part == LoopPart::Body {
                        return self.run(b, body, arguments, values);
                    }
                    let results = self.run(b, test, arguments, values)?;
                    ensure!(results[1..] == *values, "a loop's test writes a variable, which StableHLO's can't");
                    Ok(results[..1].into())
                })?
            }
            _ => return self.copy(b, node, operands),
        };
        self.values = results[count..].into();
        Ok(results)
    }
}
