//! `XlaCallModule`: the TensorFlow operator that holds a serialised module, as jax2tf and Keras on JAX write it.

use itertools::Itertools;
use litemill_ir::limits::Budget;
use litemill_ir::ops::Foreign;
use litemill_ir::tensor::Bytes;
use litemill_ir::{Attr, Attrs, Builder, Error, Graph, Name, Node, Result, Role, Value, Values, bail, ensure};

use crate::lower::{Lowerer, token};

pub(crate) const OPERATOR: &str = "tf.XlaCallModule";
/// The attribute that names a deserialised module's `main`.
const ENTRY: &str = "_entry_function";
/// The newest calling convention that is known.
const NEWEST_CONVENTION: i64 = 10;

/// Lowers a call of the TensorFlow function with this name.
pub type CallBack<'a> = dyn FnMut(&mut Builder, &Name, &[Value]) -> Result<Values> + 'a;

/// Adds the functions of each `XlaCallModule`'s module to `graph`, and names its `main` on the node.
pub fn deserialise_modules(graph: &mut Graph) -> Result<()> {
    for node in graph.all_nodes() {
        let is_serialised = |op: &&Foreign| &*op.name == OPERATOR && op.attributes.get(ENTRY).is_none();
        if let Some(op) = graph.op(node).get::<Foreign>().filter(is_serialised).cloned() {
            let origin = graph.origin(node).clone();
            deserialise(graph, node, op).map_err(|error| error.at(&origin))?;
        }
    }
    Ok(())
}

fn deserialise(graph: &mut Graph, node: Node, op: Foreign) -> Result<()> {
    let first = graph.functions().len();
    let prefix = format!("xla{first}.");
    litemill_mlir::read_into(graph, "its module", &op.attributes.required::<Bytes>("module")?, &prefix)?;
    for name in graph.functions()[first..].iter().map(|function| function.name.clone()).collect_vec() {
        graph.set_role(&name, Role::Internal)?;
    }
    let attributes = op.attributes.with(ENTRY, Attr::Symbol(format!("{prefix}main").into()));
    let (operands, old) = (Values::from(graph.operands(node)), Values::from(graph.results(node)));
    let types = graph.general_types(&old);
    let new = Builder::before(graph, node).foreign(Foreign { attributes, ..op }, &operands, &[], types);
    for (old, new) in old.into_iter().zip(Values::from(graph.results(new))) {
        graph.replace_uses(old, new);
    }
    graph.erase(node);
    Ok(())
}

/// Lowers a deserialised `XlaCallModule` with these `attributes` in place.
pub fn lower_module_call(
    b: &mut Builder,
    attributes: &Attrs,
    operands: &[Value],
    call_back: &mut CallBack<'_>,
) -> Result<Values> {
    let convention = attributes.optional("version")?.unwrap_or(0);
    if convention > NEWEST_CONVENTION {
        return Err(Error::new(format!("its calling convention {convention} is newer than litemill knows"))
            .help(format!("export it with `jax_export_calling_convention_version={NEWEST_CONVENTION}`")));
    }
    let Some(entry) = attributes.optional::<Name>(ENTRY)? else { bail!("its module has not been deserialised") };
    let mut given = leading_arguments(b, attributes, operands)?;
    given.extend(operands.iter().copied());
    let parameters = b.general_types(b.arguments(b.function(&entry)?.body));
    let tensors = parameters.iter().filter(|ty| ty.is_tensor()).count();
    ensure!(tensors == given.len(), "its module takes {tensors} tensors, not {}", given.len());
    let mut arguments = Values::new();
    for ty in parameters {
        arguments.push(if ty.is_tensor() {
            let x = given.remove(0);
            ensure!(b.dtype(x) == ty.dtype || arguments.is_empty(), "its module takes {ty}, not {}", b.ty(x));
            b.cast(x, ty.dtype).and_then(|x| b.with_shape(x, &ty.shape))?
        } else {
            token(b)
        });
    }
    let functions: Vec<Name> = attributes.optional("function_list")?.unwrap_or_default();
    let mut call_back = |b: &mut Builder, name: &Name, arguments: &[Value]| call_back(b, name, arguments);
    let budget = Budget::of(b, [b.function(&entry)?.body])?;
    let mut lowerer = Lowerer::new(Some((&functions, &mut call_back)), budget);
    let mut results = lowerer.call(b, &entry, &arguments)?;
    lowerer.report(b)?;
    results.retain(|result| b.ty(*result).is_tensor());
    Ok(results)
}

/// The platform's number, if there is a choice, and the sizes that old conventions pass as arguments.
fn leading_arguments(b: &mut Builder, attributes: &Attrs, operands: &[Value]) -> Result<Values> {
    let platforms: Vec<Name> = attributes.optional("platforms")?.unwrap_or_default();
    let mut leading = Values::new();
    if platforms.len() > 1 {
        leading.push(b.emit(platforms.iter().position(|platform| platform.eq_ignore_ascii_case("cpu")).unwrap_or(0))?);
    }
    for place in attributes.optional::<Vec<Name>>("dim_args_spec")?.unwrap_or_default() {
        let size = place
            .split_once('.')
            .and_then(|(at, axis)| Some(operands.get(at.parse::<usize>().ok()?)?.size(axis.parse().ok()?)));
        leading.push(b.emit(size.ok_or_else(|| Error::new(format!("`{place}` is no axis of an input")))?)?);
    }
    Ok(leading)
}
