//! Serialises a function into the `XlaCallModule` that TensorFlow runs it by.

use litemill_ir::tensor::Bytes;
use litemill_ir::{Function, Role};
use litemill_mlir::stablehlo::Version;
use litemill_mlir::write::{Encoding, Module};

use super::prelude::*;

/// The last calling convention that names no platform, and refines open sizes unasked.
const CONVENTION: i64 = 5;

/// Replaces the body of each signature with one `XlaCallModule`, which holds it as an artifact for `version`.
pub fn serialise_modules(graph: &mut Graph, version: Version, demote_float64: bool) -> Result<()> {
    for Function { name, role, body, .. } in graph.functions().to_vec() {
        let Role::Entry { .. } = role else { continue };
        let has_state =
            graph.walk(body).into_iter().any(|node| matches!(graph.op(node), Op::ReadVar(_) | Op::AssignVar(_)));
        ensure!(!has_state, "`{name}` uses variables that the model writes, and an XlaCallModule has no state");
        let mut alone = graph.clone();
        alone.retain_functions(|function| function.name == name);
        super::export(&mut alone, demote_float64)?;
        let module = Bytes::from(Module::new(&alone, Encoding::Artifact(version))?.stream().to_vec()?);

        let (inputs, outputs) = (graph.general_types(graph.arguments(body)), graph.general_types(graph.yielded(body)));
        let dtypes = |types: &[Type]| types.iter().map(|ty| ty.dtype).collect_vec();
        let shapes = outputs.iter().map(|ty| ty.shape.clone()).collect_vec();
        let attributes =
            attrs![module: module, version: CONVENTION, Tin: dtypes(&inputs), Tout: dtypes(&outputs), Sout: shapes];
        let op = Foreign { name: crate::call_module::OPERATOR.into(), attributes, has_effect: false };
        let call = Builder::at_end(graph, body).new_region(inputs, |b, arguments| {
            let node = b.foreign(op, arguments, &[], outputs);
            Ok(b.results(node).into())
        })?;
        graph.replace_body(&name, call)?;
    }
    Ok(())
}
