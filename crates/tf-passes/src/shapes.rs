//! Shape inference and folding. Each operator is lowered into a scratch region, so the core's inference and kernels
//! are the only ones.

use itertools::Itertools;
use litemill_ir::{Builder, Graph, Mapping, Node, Region, Result, Role, Tensor, Translate, Type, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::control::{FUNCTIONAL, parts};
use crate::effects::{Effects, erase_unused};
use crate::functions::{self, CALLS};
use crate::ops::*;

/// What holds of a value in every call and trip that has been seen.
struct Known {
    ty: Type,
    constant: Option<Tensor>,
}

/// Maps each value to a core one that has its type, and its elements if they are known.
#[derive(Default)]
struct Inference {
    mapping: Mapping,
    known: FxHashMap<Value, Known>,
}

/// Refines the type of every value. A function's arguments get what all of its calls agree on.
pub fn infer(g: &mut Graph) -> Result<()> {
    for (value, known) in analyse(g)? {
        if known.ty.is_tensor() && g.ty(value).is_tensor() || declared_contents(&known.ty).is_some() {
            g.set_type(value, known.ty);
        }
    }
    Ok(())
}

/// Replaces what is known before the graph runs with constants, takes constant branches, and erases what is unused.
pub fn fold(g: &mut Graph) -> Result<()> {
    let known = analyse(g)?;
    for node in g.all_nodes() {
        let constants =
            g.results(node).iter().map(|result| known.get(result)?.constant.clone()).collect::<Option<Vec<_>>>();
        let is_computed = name(g, node).starts_with("tf.") && name(g, node) != CONST && !g.results(node).is_empty();
        if let Some(tensors) = constants.filter(|_| is_computed && Effects::of(g, node).are_none()) {
            let mut b = Builder::before(g, node);
            let constants: Values = tensors.into_iter().map(|tensor| constant(&mut b, tensor)).collect();
            replace(g, node, &constants);
        } else if let IF | CASE = name(g, node)
            && let Some(&[chosen]) = constant_of(g, g.operands(node)[0]).and_then(|it| it.to_i64s().ok()).as_deref()
        {
            let (regions, index) = (g.regions(node), if name(g, node) == IF { i64::from(chosen == 0) } else { chosen });
            let taken = regions[usize::try_from(index).unwrap_or(usize::MAX).min(regions.len() - 1)];
            let results = splice(g, taken, node);
            replace(g, node, &results);
        }
    }
    erase_unused(g)
}

fn analyse(g: &mut Graph) -> Result<FxHashMap<Value, Known>> {
    crate::tfg::to_executor(g)?;
    functions::callees_first(g)?;
    // A function that an operator such as a dataset's names may be given anything.
    let is_followed = |node| CALLS.contains(&name(g, node)) || FUNCTIONAL.contains(&name(g, node));
    let handed_out = g.all_nodes().into_iter().filter(|&node| !is_followed(node)).flat_map(|it| g.callees(it)).cloned();
    let (handed_out, named): (FxHashSet<_>, _) = (handed_out.collect(), functions::named_functions(g));
    let roots = g.functions().iter().filter(|function| {
        function.role != Role::Internal || handed_out.contains(&function.name) || !named.contains(&function.name)
    });
    let roots = roots.map(|function| function.body).collect_vec();

    let (scratch, mut inference) = (g.add_region([]), Inference::default());
    let b = &mut Builder::at_end(g, scratch);
    let outcome = roots.into_iter().try_for_each(|root| inference.enter_declared(b, root).map(drop));
    g.clear_region(scratch);
    outcome.map(|()| inference.known)
}

/// A value of which only the type is known.
fn unknown(b: &mut Builder, ty: Type) -> Value {
    let scratch = b.region();
    b.graph_mut().add_argument(scratch, ty)
}

fn unknowns(b: &mut Builder, like: &[Value]) -> Values {
    b.general_types(like).into_iter().map(|ty| unknown(b, ty)).collect()
}

/// A type for whichever of `candidates` is chosen, which are all `declared`.
fn joined(g: &Graph, candidates: impl IntoIterator<Item = Value>, declared: Value) -> Type {
    let types = candidates.into_iter().map(|value| Some(type_of(g, value)).filter(|ty| ty.length().is_none()));
    types.reduce(|a, b| a?.join(&b?)).flatten().unwrap_or_else(|| type_of(g, declared))
}

impl Translate for Inference {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        functions::check_growth(b)?;
        let results = Values::from(b.results(node));
        let mut found = self.compute(b, node, operands)?;
        found.extend(unknowns(b, results.get(found.len()..).unwrap_or_default()));
        results.iter().zip(found).map(|(&result, found)| self.note(b, result, found)).collect()
    }
}

impl Inference {
    /// Adds what the type of `value` declares to what was `found` for it, and remembers both.
    fn note(&mut self, b: &mut Builder, value: Value, mut found: Value) -> Result<Value> {
        let (declared, ty) = (type_of(b, value), type_of(b, found));
        if declared.is_tensor() && ty.is_tensor() && declared.dtype == ty.dtype {
            let Some(shape) = declared.shape.unify(&ty.shape) else {
                litemill_ir::bail!("a value is declared as {declared}, but is {ty}");
            };
            if shape != ty.shape {
                found = unknown(b, Type { shape, ..ty });
            }
        } else if !is_resource(b, value) && ty.length().is_none() || declared_contents(&declared).is_some() {
            found = unknown(b, declared.clone());
        }
        let (ty, constant) = (type_of(b, found), b.constant(found).filter(|_| declared.is_tensor()).cloned());
        let known = match self.known.remove(&value) {
            Some(seen) => Known {
                ty: seen.ty.join(&ty).unwrap_or(declared),
                constant: seen.constant.filter(|seen| Some(seen) == constant.as_ref()),
            },
            None => Known { ty, constant },
        };
        self.known.insert(value, known);
        Ok(found)
    }

    fn enter(&mut self, b: &mut Builder, region: Region, arguments: &[Value]) -> Result<Values> {
        let pairs = Values::from(b.arguments(region)).into_iter().zip(arguments);
        let arguments = pairs.map(|(own, &given)| self.note(b, own, given)).collect::<Result<Values>>()?;
        self.region(b, region, &arguments)
    }

    fn enter_declared(&mut self, b: &mut Builder, region: Region) -> Result<Values> {
        let arguments = unknowns(b, &Values::from(b.arguments(region)));
        self.enter(b, region, &arguments)
    }

    /// What is known of the first results of `node`.
    fn compute(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        let Some(op) = foreign(b, node).cloned() else { return Ok(Values::new()) };
        let (regions, types) = (b.regions(node).to_vec(), b.general_types(b.results(node)));
        Ok(match &*op.name {
            CONST => {
                let tensor = attr(b, node, "value").ok();
                tensor.map(|tensor| b.tensor(tensor)).into_iter().collect()
            }
            READ => declared_contents(b.ty(operands[0])).map(|ty| unknown(b, ty)).into_iter().collect(),
            "tf.If" | "tf.Case" => self.branches(b, node, &parts(b, node)?, &operands[1..])?,
            IF | CASE => self.branches(b, node, &regions, &[])?,
            "tf.While" => self.repeat(b, node, &parts(b, node)?, operands)?,
            WHILE => self.repeat(b, node, &regions, operands)?,
            call if CALLS.contains(&call) => self.enter(b, functions::callee(b, node)?, operands)?,
            GRAPH | ISLAND | CLUSTER | LAUNCH | PARALLEL => {
                regions.iter().map(|&region| self.enter(b, region, &[])).flatten_ok().try_collect()?
            }
            REPLICATE => {
                let replicate = crate::bridge::Replicate::of(b, node)?;
                let inputs = replicate.inputs(operands).zip(b.arguments(replicate.region));
                let types = inputs.map(|(inputs, &own)| joined(b, inputs.iter().copied(), own)).collect_vec();
                let arguments: Values = types.into_iter().map(|ty| unknown(b, ty)).collect();
                let results = self.enter(b, replicate.region, &arguments)?;
                results.into_iter().flat_map(|result| unknowns(b, &vec![result; replicate.count])).collect()
            }
            name if name == "tf.CrossReplicaSum" || name == "tf.CollectivePermute" || name == "tf.XlaAllReduce" => {
                unknowns(b, &operands[..1])
            }
            // It may be fed.
            "tf.PlaceholderWithDefault" => Values::new(),
            _ if !regions.is_empty() => {
                regions.iter().try_for_each(|&region| self.enter_declared(b, region).map(drop))?;
                Values::new()
            }
            name => {
                let (kind, attributes) = (name.trim_start_matches("tf."), full_attrs(b, node));
                let mut results =
                    litemill_tf::lower_one(b, kind, attributes, operands, types.len()).unwrap_or_default();
                // The other results are scratch space, which is not the same on every device.
                results.truncate(if name.starts_with("tf.FusedBatchNorm") { 1 } else { usize::MAX });
                results
            }
        })
    }

    fn branches(&mut self, b: &mut Builder, node: Node, branches: &[Region], arguments: &[Value]) -> Result<Values> {
        let yielded: Vec<Values> = branches.iter().map(|&branch| self.enter(b, branch, arguments)).try_collect()?;
        let results = b.results(node).iter().enumerate();
        let types = results.map(|(slot, &own)| joined(b, yielded.iter().map(|values| values[slot]), own)).collect_vec();
        Ok(types.into_iter().map(|ty| unknown(b, ty)).collect())
    }

    /// Goes through the body until the carried types cover all that it yields.
    fn repeat(&mut self, b: &mut Builder, node: Node, parts: &[Region], initial: &[Value]) -> Result<Values> {
        const MAX_ROUNDS: usize = 32;
        let (own, declared) = (Values::from(b.arguments(parts[1])), Values::from(b.results(node)));
        let mut types = initial.iter().zip(&own).map(|(&value, &own)| joined(b, [value], own)).collect_vec();
        for _ in 0..MAX_ROUNDS {
            let carried: Values = types.iter().map(|ty| unknown(b, ty.clone())).collect();
            let next = self.enter(b, parts[1], &carried)?;
            let wider = (0..own.len()).map(|slot| joined(b, [carried[slot], next[slot]], own[slot])).collect_vec();
            if std::mem::replace(&mut types, wider) == types {
                return self.enter(b, parts[0], &carried).map(|_| unknowns(b, &carried));
            }
        }
        parts.iter().try_for_each(|&part| self.enter_declared(b, part).map(drop))?;
        Ok(unknowns(b, &declared))
    }
}
