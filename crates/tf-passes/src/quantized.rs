//! TensorFlow's `qint` types. Its text needs them around the `Uniform` operators, and lowering takes their integers.

use itertools::Itertools;
use litemill_ir::{Attr, AttrValue, Builder, DType, Graph, Kind, Node, Result, Type, Value};

use crate::ops::*;

const QINTS: [(DType, &str); 5] = [
    (DType::I8, "!tf_type.qint8"),
    (DType::U8, "!tf_type.quint8"),
    (DType::I16, "!tf_type.qint16"),
    (DType::U16, "!tf_type.quint16"),
    (DType::I32, "!tf_type.qint32"),
];

/// The tensor of integers that stores the tensor `ty`, if that is quantized.
fn stored(ty: &Type) -> Option<Type> {
    let Kind::Opaque(name) = &ty.kind else { return None };
    let (dtype, sizes) =
        QINTS.iter().find_map(|(dtype, it)| Some((*dtype, name.strip_suffix('>')?.strip_suffix(it)?)))?;
    litemill_mlir::parse_type(&format!("{sizes}i8>")).ok().map(|ty| Type { dtype, ..ty })
}

fn quantized(ty: &Type) -> Option<Type> {
    let (_, element) = QINTS.iter().find(|(dtype, _)| ty.is_tensor() && ty.dtype == *dtype)?;
    let spelled = litemill_mlir::type_name(&Type { dtype: DType::I8, ..ty.without_symbols() });
    Some(Type::opaque(format!("{}{element}>", spelled.strip_suffix("i8>")?)))
}

/// Gives every quantized value, attribute and constant the integer type that stores it.
pub(crate) fn to_integers(g: &mut Graph) -> Result<()> {
    let nodes = g.all_nodes();
    let regions = nodes.iter().filter_map(|&node| g.parent(node)).unique();
    let values = regions.flat_map(|it| g.arguments(it)).chain(nodes.iter().flat_map(|&node| g.results(node)));
    for (value, ty) in values.filter_map(|&value| Some((value, stored(g.ty(value))?))).collect_vec() {
        g.set_type(value, ty);
    }
    for node in nodes {
        for (key, attr) in attrs(g, node).iter() {
            let plain = match attr {
                Attr::Opaque(text) if name(g, node) == CONST && &**key == "value" => {
                    litemill_tf::dialect::mangled_tensor(text).map_err(|error| error.at(g.origin(node)))?.to_attr()
                }
                Attr::Opaque(text) if let Some((dtype, _)) = QINTS.iter().find(|it| *it.1 == **text) => dtype.to_attr(),
                _ => continue,
            };
            set_attrs(g, node, |own| own.with(key, plain));
        }
    }
    Ok(())
}

/// Gives the `Uniform` operators quantized operands and results, with a `tf.Bitcast` to and from plain integers.
pub(crate) fn to_qints(g: &mut Graph) {
    for node in g.all_nodes() {
        let data = match name(g, node).strip_prefix("tf.Uniform") {
            Some("Quantize") => 0..0,
            Some("Dequantize" | "Requantize") => 0..1,
            Some("QuantizedDotHybrid" | "QuantizedConvolutionHybrid") => 1..2,
            Some("QuantizedAdd" | "QuantizedDot" | "QuantizedConvolution") => 0..2,
            Some("QuantizedClipByValue") => 0..3,
            _ => continue,
        };
        for (slot, operand) in data.filter_map(|slot| Some((slot, *g.operands(node).get(slot)?))).collect_vec() {
            let Some(ty) = quantized(g.ty(operand)) else { continue };
            let source = made_by(g, operand, &["tf.Bitcast"]).and_then(|cast| g.operands(cast).first().copied());
            let source = source.filter(|&source| *g.ty(source) == ty);
            let given = source.unwrap_or_else(|| bitcast(g, operand, ty, node));
            g.set_operand(node, slot, given);
            if let Some(cast) = source.and(g.node_of(operand)).filter(|_| g.uses(operand).is_empty()) {
                g.erase(cast);
            }
        }
        if let (&[result], Some(next)) = (g.results(node), g.next(node))
            && let Some(ty) = quantized(g.ty(result))
        {
            let plain = bitcast(g, result, type_of(g, result), next);
            replace_some_uses(g, result, plain, |g, user| Some(user) != g.node_of(plain));
            g.set_type(result, ty);
        }
        set_attrs(g, node, |own| own.without(&["T", "Tin", "Tout", "Tlhs", "Trhs"]));
    }
}

fn bitcast(g: &mut Graph, value: Value, ty: Type, anchor: Node) -> Value {
    add_one(&mut Builder::before(g, anchor), op("tf.Bitcast", []), &[value], ty)
}
