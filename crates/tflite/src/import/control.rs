//! Branches, loops, composites, variables and tables.

use itertools::Itertools;
use litemill_ir::ops::{AssignVar, Foreign, ReadVar, TableFind};
use litemill_ir::{AttrValue, Builder, DType, LoopPart, Name, Result, Table, Tensor, Type, Value, Values, Variable};
use litemill_ir::{bail, ensure};

use super::subgraph::Frame;
use super::{Importer, Purpose, carry, entry};
use crate::schema::{self as s, BuiltinOperator as B, Operator};

/// A stand-in for the variable or table in its attribute `name`. Nothing uses it once the file is read.
const HANDLE: &str = "tfl.handle";

impl<'m> Importer<'m> {
    /// The results of `operator`, if it is one that calls a subgraph or has to do with a resource.
    pub(super) fn control(
        &mut self,
        b: &mut Builder,
        frame: &Frame<'m>,
        operator: &Operator,
        builtin: B,
    ) -> Result<Option<Values>> {
        let (options, newer) = (&operator.builtin_options, &operator.builtin_options_2);
        let inputs = |b: &mut Builder| self.values(b, frame, &operator.inputs);
        Ok(Some(match builtin {
            B::IF => {
                let inputs = inputs(b)?;
                self.branch(b, &inputs, s::IfOptions::of(options))?
            }
            B::WHILE => {
                let (inputs, options) = (inputs(b)?, s::WhileOptions::of(options));
                self.repeat(b, &inputs, options.cond_subgraph_index, options.body_subgraph_index)?
            }
            B::STABLEHLO_WHILE => {
                let (inputs, options) = (inputs(b)?, s::StablehloWhileOptions::of(newer));
                self.repeat(b, &inputs, options.cond_subgraph_index, options.body_subgraph_index)?
            }
            B::STABLEHLO_CASE => {
                let (inputs, branches) = (inputs(b)?, s::StablehloCaseOptions::of(newer).branch_subgraph_indices);
                let Some((&index, arguments)) = inputs.split_first() else { bail!("a case needs an index") };
                let index = scalar(b, index)?;
                b.case(index, branches.len(), |b, at| self.call(b, branches[at], arguments))?
            }
            B::STABLEHLO_COMPOSITE => {
                let inputs = inputs(b)?;
                self.call(b, s::StableHLOCompositeOptions::of(newer).decomposition_subgraph_index, &inputs)?
            }
            B::CALL_ONCE => self.initialise(b, s::CallOnceOptions::of(options).init_subgraph_index)?,
            B::VAR_HANDLE => {
                let s::VarHandleOptions { container, shared_name } = s::VarHandleOptions::of(options);
                handle(b, if container.is_empty() { shared_name } else { format!("{container}/{shared_name}") })
            }
            B::HASHTABLE => handle(b, format!("table_{}", s::HashtableOptions::of(options).table_id)),
            B::READ_VARIABLE | B::ASSIGN_VARIABLE | B::HASHTABLE_FIND | B::HASHTABLE_IMPORT | B::HASHTABLE_SIZE => {
                let inputs = inputs(b)?;
                let stand_in =
                    inputs.first().and_then(|&first| b.def::<Foreign>(first)).filter(|(op, _)| *op.name == *HANDLE);
                let Some((stand_in, _)) = stand_in else { bail!("which resource it uses is known only at run time") };
                let name = stand_in.attributes.required("name")?;
                let result = operator.outputs.first().map(|&output| self.declared_type(frame.tensor(output)?));
                self.use_resource(b, builtin, name, &inputs[1..], result.transpose()?)?
            }
            _ => return Ok(None),
        }))
    }

    fn branch(&mut self, b: &mut Builder, inputs: &[Value], options: s::IfOptions) -> Result<Values> {
        let Some((&condition, arguments)) = inputs.split_first() else { bail!("a branch needs a condition") };
        let mut condition = scalar(b, condition)?;
        // A recurrent layer may have a subgraph of its own so that the runtime sizes its state late. It stays there.
        let then = entry(&self.model.subgraphs, options.then_subgraph_index, "subgraph")?;
        if self.purpose == Purpose::Convert && then.tensors.iter().any(|tensor| tensor.is_variable) {
            condition = carry::labelled(b, condition, &s::Tensor::default());
        }
        b.if_else(condition, |b, holds| {
            self.call(b, if holds { options.then_subgraph_index } else { options.else_subgraph_index }, arguments)
        })
    }

    fn repeat(&mut self, b: &mut Builder, initial: &[Value], test: i32, body: i32) -> Result<Values> {
        b.loop_from_parts(initial, |b, part, carried| match part {
            LoopPart::Body => self.call(b, body, carried),
            LoopPart::Test => self.call(b, test, carried)?.into_iter().map(|flag| scalar(b, flag)).collect(),
        })
    }

    /// Evaluates the subgraph `number` into the first contents of variables and tables.
    fn initialise(&mut self, b: &mut Builder, number: i32) -> Result<Values> {
        if self.initialisers.insert(number) {
            let outer = (self.purpose, self.is_initialising);
            (self.purpose, self.is_initialising) = (Purpose::Evaluate, true);
            let region = b.new_region([], |b, _| self.call(b, number, &[]))?;
            let is_straight = b.nodes(region).all(|node| b.regions(node).is_empty());
            ensure!(is_straight, "a subgraph that initialises can't hold loops or branches");
            b.graph_mut().clear_region(region);
            (self.purpose, self.is_initialising) = outer;
        }
        Ok(Values::new())
    }

    fn use_resource(
        &mut self,
        b: &mut Builder,
        builtin: B,
        name: Name,
        operands: &[Value],
        result: Option<Type>,
    ) -> Result<Values> {
        match (builtin, operands, result) {
            (B::READ_VARIABLE, [], Some(ty)) => {
                let variable =
                    b.graph_mut().variables_mut().entry(name.clone()).or_insert(Variable { ty, initial: None });
                match variable.initial.clone().filter(|_| self.is_initialising) {
                    Some(initial) => Ok([b.tensor(initial)].into_iter().collect()),
                    None => b.apply_many(ReadVar { variable: name }, &[]),
                }
            }
            (B::ASSIGN_VARIABLE, &[value], _) => {
                let (ty, initial) = (b.ty(value).without_symbols(), self.is_initialising.then(|| b.evaluate(value)));
                let unset = Variable { ty: ty.clone(), initial: None };
                let variable = b.graph_mut().variables_mut().entry(name.clone()).or_insert(unset);
                let Some(both) = variable.ty.join(&ty) else { bail!("`{name}` holds both {} and {ty}", variable.ty) };
                self.is_settled &= both == variable.ty;
                variable.ty = both;
                variable.initial = initial.transpose()?.or(variable.initial.take());
                b.apply_many(AssignVar { variable: name }, &[value])
            }
            (B::HASHTABLE_IMPORT, &[keys, values], _) => {
                let table = table(&b.evaluate(keys)?, &b.evaluate(values)?)?;
                // The runtime fills a table once, and ignores any later import.
                b.graph_mut().tables_mut().entry(name).or_insert(table);
                Ok(Values::new())
            }
            (B::HASHTABLE_FIND, &[keys, default], _) => {
                let default = scalar(b, default)?;
                b.apply_many(TableFind { table: name }, &[keys, default])
            }
            (B::HASHTABLE_SIZE, [], _) => {
                let size = b.table(&name)?.keys.len() as i64;
                Ok([b.tensor(Tensor::vector(vec![size]))].into_iter().collect())
            }
            _ => bail!("it can't have {} inputs", operands.len() + 1),
        }
    }
}

/// The runtime takes any tensor of one element for a scalar.
pub(super) fn scalar(b: &mut Builder, value: Value) -> Result<Value> {
    if b.rank(value) == Some(0) { Ok(value) } else { b.reshape(value, Vec::<usize>::new()) }
}

fn handle(b: &mut Builder, name: String) -> Values {
    let attributes = [("name", Name::from(name).to_attr())].into_iter().collect();
    let stand_in = Foreign { name: HANDLE.into(), attributes, has_effect: false };
    let node = b.foreign(stand_in, &[], &[], [Type::opaque("!tfl.resource")]);
    b.results(node).into()
}

/// Of equal keys, the first counts.
fn table(keys: &Tensor, values: &Tensor) -> Result<Table> {
    ensure!(keys.len() == values.len(), "a table has {} keys but {} values", keys.len(), values.len());
    fn firsts<T: Eq + std::hash::Hash>(keys: &[T]) -> Tensor {
        Tensor::vector(keys.iter().zip(0i64..).unique_by(|&(key, _)| key).map(|(_, at)| at).collect())
    }
    let rows = if keys.dtype() == DType::Str { firsts(keys.strings()?) } else { firsts(&keys.to_i64s()?) };
    let pick = |all: &Tensor| litemill_ir::kernels::gather(&all.reshaped(&[all.len()])?, &rows, 0, 0);
    Ok(Table { keys: pick(keys)?, values: pick(values)? })
}
