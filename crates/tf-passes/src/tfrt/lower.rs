//! From `tf` operators to the fallback form.

use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attr, AttrValue, Attrs, Builder, Function, Graph, Mapping, Name, Node, OpKind, Result, Role, Type, Value, Values,
    bail, ensure,
};
use rustc_hash::FxHashMap;

use super::*;
use crate::ops::{CONST, add, add_one, foreign, full_attrs, op, op_with, text};
use crate::{control, executor};

const DEFAULT_DEVICE: &str = "/job:localhost/replica:0/task:0/device:CPU:0";

/// Lowers every function. An argument of the type `tf_allocator` serves all the operators of its function.
pub fn lower(g: &mut Graph) -> Result<()> {
    executor::to_functional(g)?;
    control::cases_to_branches(g)?;
    control::to_functional(g)?;
    let (mut lowering, functions) = (Lowering::default(), g.functions().to_vec());
    let mut lowered = functions.iter().map(|function| lowering.function(g, function)).collect::<Result<Vec<_>>>()?;
    lowered.append(&mut lowering.loop_bodies);
    let body = g.add_region([chain()]);
    let mut b = Builder::at_end(g, body);
    let first = b.arguments(body)[0];
    let create = |last, kernel| add_one(&mut b, op_with(CREATE, kernel), &[last], chain());
    let created = lowering.kernels.into_iter().fold(first, create);
    b.finish(&[created]);
    lowered.push(Function { name: INIT.into(), role: Role::Internal, body, attributes: Attrs::default() });
    g.retain_functions(|_| false);
    lowered.into_iter().try_for_each(|function| g.add_function(function))?;
    verify(g)
}

#[derive(Default)]
struct Lowering {
    /// The attributes of each `createop`, by key.
    kernels: Vec<Attrs>,
    /// The keys of the kernels without state, which equal operators share.
    shared: FxHashMap<Attrs, usize>,
    loop_bodies: Vec<Function>,
}

/// Where one function's lowering stands.
struct Place<'a, 'g> {
    b: &'a mut Builder<'g>,
    chain: Value,
    allocator: Option<Value>,
}

impl Place<'_, '_> {
    /// Adds an operator that takes the chain after its `leading` operands, and gives the next one and tensors of `types`.
    fn chained(&mut self, op: Foreign, leading: &[Value], operands: &[Value], types: &[Type]) -> Values {
        let op = Foreign { attributes: op.attributes.with(RESULT_TYPES, spelled(types)), ..op };
        let lowered = [chain()].into_iter().chain(vec![tensor(); types.len()]);
        let mut results = add(self.b, op, &[leading, &[self.chain], operands].concat(), lowered);
        self.chain = results.remove(0);
        results
    }

    fn call(&mut self, callee: Name, operands: &[Value]) -> Result<Values> {
        let types = self.b.general_types(self.b.yielded(self.b.function(&callee)?.body));
        Ok(self.chained(op("tfrt.call", [("callee", Attr::Symbol(callee))]), &[], operands, &types))
    }

    fn predicate(&mut self, condition: Value) -> Value {
        add_one(self.b, op(PREDICATE, []), &[condition], Type::opaque("i1"))
    }

    fn test(&mut self, callee: Name, operands: &[Value]) -> Result<Value> {
        let [condition] = self.call(callee, operands)?[..] else { bail!("a loop's test must give one value") };
        Ok(self.predicate(condition))
    }
}

fn spelled(types: &[Type]) -> Attr {
    Attr::List(types.iter().map(|ty| text(&litemill_mlir::type_name(ty))).collect())
}

impl Lowering {
    fn function(&mut self, g: &mut Graph, function: &Function) -> Result<Function> {
        let (old, allocator) = (Values::from(g.arguments(function.body)), Type::opaque(ALLOCATOR));
        let types = g.general_types(&old);
        let lowered_types = types.iter().map(|ty| if *ty == allocator { ty.clone() } else { tensor() });
        let body = g.add_region([chain()].into_iter().chain(lowered_types));
        let (arguments, mut mapping) = (Values::from(g.arguments(body)), Mapping::default());
        mapping.insert_all(&old, &arguments[1..]);
        let allocator = arguments.iter().copied().find(|&argument| *g.ty(argument) == allocator);
        let mut place = Place { b: &mut Builder::at_end(g, body), chain: arguments[0], allocator };
        for node in place.b.nodes(function.body).collect::<Vec<_>>() {
            let (operands, origin) = (mapping.get_all(place.b.operands(node)), place.b.origin(node).clone());
            place.b.set_origin(origin.clone());
            if place.b.kind(node) == OpKind::Yield {
                place.b.finish(&[&[place.chain], &operands[..]].concat());
            } else {
                let results = self.node(&mut place, node, &operands).map_err(|error| error.at(&origin))?;
                mapping.insert_all(place.b.results(node), &results);
            }
        }
        let with_chain = |names: &[Name]| ["chain".into()].into_iter().chain(names.iter().cloned()).collect();
        let role = match &function.role {
            Role::Entry { inputs, outputs } => Role::Entry { inputs: with_chain(inputs), outputs: with_chain(outputs) },
            other => other.clone(),
        };
        let stale = ["tf.entry_function", "arg_attrs", "res_attrs"];
        let kept: Attrs = function.attributes.iter().filter(|(key, _)| !stale.contains(&&**key)).cloned().collect();
        Ok(Function { name: function.name.clone(), role, body, attributes: kept.with(ARGUMENT_TYPES, spelled(&types)) })
    }

    fn node(&mut self, place: &mut Place, node: Node, operands: &[Value]) -> Result<Values> {
        let source = foreign(place.b, node).filter(|op| op.name.starts_with("tf.") && place.b.regions(node).is_empty());
        let Some(source) = source.cloned() else { bail!("only `tf` operators have a fallback form") };
        let types = place.b.general_types(place.b.results(node));
        let callee = |key| source.attributes.required::<Name>(key);
        Ok(match (&*source.name, operands) {
            (CONST, []) if let Some(value @ Attr::Tensor(_)) = source.attributes.get("value") => {
                add(place.b, op(CONSTANT, [("value", value.clone())]), &[], [tensor()])
            }
            ("tf.PartitionedCall" | "tf.StatefulPartitionedCall" | "tf.LegacyCall", _) => {
                place.call(callee("f")?, operands)?
            }
            ("tf.If", [condition, arguments @ ..]) => {
                let branches = [("a_true_fn", callee("then_branch")?), ("b_false_fn", callee("else_branch")?)];
                let condition = place.predicate(*condition);
                place.chained(
                    op("tfrt.cond", branches.map(|(key, it)| (key, Attr::Symbol(it)))),
                    &[condition],
                    arguments,
                    &types,
                )
            }
            ("tf.While", _) => {
                let trip = self.loop_body(place.b.graph_mut(), callee("cond")?, callee("body")?)?;
                let condition = place.test(callee("cond")?, operands)?;
                place.chained(op("tfrt.while", [("body_fn", Attr::Symbol(trip))]), &[condition], operands, &types)
            }
            _ => self.execute(place, node, &source, operands)?,
        })
    }

    /// One trip of a `tfrt.while`, which also says whether there is another.
    fn loop_body(&mut self, g: &mut Graph, test: Name, step: Name) -> Result<Name> {
        let types = g.general_types(g.arguments(g.function(&step)?.body));
        let body = g.add_region([chain()].into_iter().chain(vec![tensor(); types.len()]));
        let (arguments, name) =
            (Values::from(g.arguments(body)), Name::from(format!("{step}/tfrt_body_{}", self.loop_bodies.len())));
        let mut place = Place { b: &mut Builder::at_end(g, body), chain: arguments[0], allocator: None };
        let next = place.call(step, &arguments[1..])?;
        let again = place.test(test, &next)?;
        place.b.finish(&[&[place.chain], &next[..], &[again]].concat());
        let attributes = Attrs::from_iter([(ARGUMENT_TYPES, spelled(&types))]);
        self.loop_bodies.push(Function { name: name.clone(), role: Role::Internal, body, attributes });
        Ok(name)
    }

    fn execute(&mut self, place: &mut Place, node: Node, source: &Foreign, operands: &[Value]) -> Result<Values> {
        let types = place.b.general_types(place.b.results(node));
        let attributes = full_attrs(place.b, node);
        ensure!(
            !attributes.iter().any(|(_, it)| matches!(it, Attr::Symbol(_))),
            "an operator that calls a function has no fallback form"
        );
        let device = attributes.optional::<Name>("device")?.filter(|device| !device.is_empty());
        let own = attributes.iter().filter(|(key, _)| !key.starts_with('_') && &**key != "device").cloned();
        let kernel = Attrs::from_iter([
            ("op_name", source.name.to_attr()),
            ("device", text(device.as_deref().unwrap_or(DEFAULT_DEVICE))),
            ("op_attrs", Attr::Dict(own.collect())),
        ]);
        let has_effect = litemill_tf::dialect::is_stateful(source) != Some(false);
        let (created, next) = (kernel.with("num_args", operands.len().to_attr()), self.kernels.len());
        let key = if has_effect { next } else { *self.shared.entry(created.clone()).or_insert(next) };
        if key == next {
            self.kernels.push(created.with("op_key", key.to_attr()));
        }
        // The cost only guides which operators share a thread: one unit for each element, where that is known.
        let sizes = place.b.operands(node).iter().map(|&operand| place.b.shape(operand).element_count().unwrap_or(1));
        let cost = sizes.fold(1, usize::saturating_add).min(i32::MAX as usize);
        let name = format!(
            "{EXECUTE}{}{}",
            if has_effect { ".seq" } else { "" },
            place.allocator.map_or("", |_| ".allocator")
        );
        let op = op_with(&name, kernel.with("op_key", key.to_attr()).with("_tfrt_cost", cost.to_attr()));
        let operands = [place.allocator.as_slice(), operands].concat();
        if has_effect {
            return Ok(place.chained(op, &[], &operands, &types));
        }
        let op = Foreign { attributes: op.attributes.with(RESULT_TYPES, spelled(&types)), ..op };
        Ok(add(place.b, op, &operands, vec![tensor(); types.len()]))
    }
}
