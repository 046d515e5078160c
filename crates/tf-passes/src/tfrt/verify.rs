//! Checks the types of the fallback form, and that each operator has the kernel that it names.

use litemill_ir::{Attrs, Error, Graph, Name, Node, Result, Type, Value, bail, ensure};
use rustc_hash::FxHashMap;

use super::*;
use crate::ops::{all_named, attr, attrs, fault, name};

/// A letter for each type: `c` a chain, `t` a tensor, `a` an allocator and `b` a boolean.
fn letters(g: &Graph, values: &[Value]) -> String {
    let known = [(chain(), 'c'), (tensor(), 't'), (Type::opaque(ALLOCATOR), 'a'), (Type::opaque("i1"), 'b')];
    values.iter().map(|&value| known.iter().find(|(ty, _)| ty == g.ty(value)).map_or('?', |it| it.1)).collect()
}

/// Checks every `tfrt` and `tfrt_fallback_async` operator of `g`.
pub fn verify(g: &Graph) -> Result<()> {
    let mut kernels = FxHashMap::default();
    for node in all_named(g, &[CREATE]) {
        let key: i64 = attr(g, node, "op_key")?;
        if kernels.insert(key, attrs(g, node)).is_some() {
            return Err(fault(g, node, format!("the kernel {key} is created twice")));
        }
    }
    let nodes = g.all_nodes().into_iter().filter(|&node| name(g, node).starts_with("tfrt"));
    Error::collect(nodes.filter_map(|node| operator(g, node, &kernels).err().map(|error| error.at(g.origin(node)))))
}

fn operator(g: &Graph, node: Node, kernels: &FxHashMap<i64, Attrs>) -> Result<()> {
    let (operands, results) = (letters(g, g.operands(node)), letters(g, g.results(node)));
    let calls = |key: &str, given: &str, wanted: &str| {
        let function = g.function(&attr::<Name>(g, node, key)?)?;
        let fits = letters(g, g.arguments(function.body)) == given && letters(g, g.yielded(function.body)) == wanted;
        ensure!(fits, "its operands and results do not fit `@{}`", function.name);
        Ok(())
    };
    let (fits, form) = match (name(g, node), operands.strip_prefix('b')) {
        ("tfrt.new.chain" | "tfrt.merge.chains", _) => {
            (operands.chars().all(|it| it == 'c') && results == "c", "chains, and gives one")
        }
        (CREATE, _) => (operands == "c" && results == "c", "a chain, and gives one"),
        (CONSTANT, _) => (operands.is_empty() && results == "t", "nothing, and gives a `tf_tensor`"),
        (PREDICATE, _) => (operands == "t" && results == "b", "a `tf_tensor`, and gives an `i1`"),
        ("tfrt.call", _) => return calls("callee", &operands, &results),
        ("tfrt.cond", Some(given)) => {
            return calls("a_true_fn", given, &results).and(calls("b_false_fn", given, &results));
        }
        ("tfrt.while", Some(given)) if given == results => return calls("body_fn", given, &format!("{given}b")),
        ("tfrt.cond" | "tfrt.while", _) => (false, "an `i1`, and then the arguments of its function"),
        (other, _) => match other.strip_prefix(EXECUTE) {
            Some("") => return execution(g, node, kernels, "", ""),
            Some(".seq") => return execution(g, node, kernels, "c", "c"),
            Some(".allocator") => return execution(g, node, kernels, "a", ""),
            Some(".seq.allocator") => return execution(g, node, kernels, "ca", "c"),
            _ => bail!("there is no operator `{other}`"),
        },
    };
    ensure!(fits, "it takes {form}");
    Ok(())
}

/// `taken` and `given` are what comes before the tensors.
fn execution(g: &Graph, node: Node, kernels: &FxHashMap<i64, Attrs>, taken: &str, given: &str) -> Result<()> {
    let tensors =
        |values, leading| letters(g, values).strip_prefix(leading).is_some_and(|rest| rest.chars().all(|it| it == 't'));
    ensure!(
        tensors(g.operands(node), taken) && tensors(g.results(node), given),
        "beside the chain of `.seq` and the `tf_allocator` of `.allocator`, it takes and gives only `tf_tensor`s"
    );
    let (key, op): (i64, Name) = (attr(g, node, "op_key")?, attr(g, node, "op_name")?);
    let Some(kernel) = kernels.get(&key) else { bail!("no `createop` makes the kernel {key}") };
    let (created, count): (Name, usize) = (kernel.required("op_name")?, kernel.required("num_args")?);
    let fits = created == op && count + taken.len() == g.operands(node).len();
    ensure!(fits, "the kernel {key} was created for `{created}` with {count} operands");
    let is_stateful = litemill_tf::dialect::is_stateful(&crate::ops::op(&op, [])) == Some(true);
    ensure!(!is_stateful || !given.is_empty(), "`{op}` has an effect, so it needs `executeop.seq`");
    Ok(())
}
