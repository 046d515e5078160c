//! The names and defaults on which the parser and the printer agree.

use litemill_ir::ops::{Activation, BinaryFn, Comparison, UnaryFn};
use litemill_ir::{Attr, AttrValue, Attrs, DType, Error, Name, Op, OpKind, Result, bail};

pub(crate) const ELEMENT_TYPES: [(DType, &str); 16] = [
    (DType::Bool, "i1"),
    (DType::I8, "i8"),
    (DType::I16, "i16"),
    (DType::I32, "i32"),
    (DType::I64, "i64"),
    (DType::U8, "ui8"),
    (DType::U16, "ui16"),
    (DType::U32, "ui32"),
    (DType::U64, "ui64"),
    (DType::F16, "f16"),
    (DType::BF16, "bf16"),
    (DType::F32, "f32"),
    (DType::F64, "f64"),
    (DType::C64, "complex<f32>"),
    (DType::C128, "complex<f64>"),
    (DType::Str, "!tf_type.string"),
];

/// The attributes of a `tfr.func` that hold a dictionary for each argument, and for each result.
pub const TFR_ARGUMENTS: &str = "tfr.arguments";
/// See [`TFR_ARGUMENTS`].
pub const TFR_RESULTS: &str = "tfr.results";
/// The type that orders effects in TFRT.
pub const TFRT_CHAIN: &str = "!tfrt.chain";
/// The type of any tensor in TFRT's fallback form.
pub const TFRT_TENSOR: &str = "!tfrt_fallback.tf_tensor";

/// Attributes of a function: the names of an entry's inputs and outputs, and the mark of an initialiser.
pub(crate) const INPUTS: &str = "mill.inputs";
pub(crate) const OUTPUTS: &str = "mill.outputs";
pub(crate) const INIT: &str = "mill.init";
/// An attribute of a function: what the location of each argument calls it, or the empty text.
pub const ARGUMENT_NAMES: &str = "mill.argument_names";
/// Marks a foreign operator that has no effect. Without it, one must be assumed.
pub(crate) const PURE: &str = "mill.pure";

/// An attribute of a module: how many replicas run it.
pub const NUM_REPLICAS: &str = "mhlo.num_replicas";
/// The types of control tokens.
pub const EXECUTOR_CONTROL: &str = "!tf_executor.control";
pub const TFG_CONTROL: &str = "!tf_type.control";
/// The attributes that hold a `tfg` node's name and device.
pub const TFG_NAME: &str = "_mlir_name";
pub const TFG_DEVICE: &str = "_mlir_device";
/// The halves that a loop's `NextIteration` is read as, so that every value is defined before it is used.
pub(crate) const TFG_SOURCE: &str = "tfg.NextIteration.Source";
pub(crate) const TFG_SINK: &str = "tfg.NextIteration.Sink";
/// The attribute of a module that lists its `tf_saved_model` operations, each as its name and its attributes.
pub const SAVED_MODEL_SYMBOLS: &str = "mill.saved_model";
/// The attribute of a function that stands for a `tfg.graph`.
pub const TFG_VERSION: &str = "tfg.version";
/// The attributes that are written without a value when they are true.
pub(crate) const UNITS: [&str; 7] = [
    PURE,
    "is_mutable",
    "tfl.is_variable",
    "shape_invariant",
    "is_stateful",
    "tf.signature.is_stateful",
    "tf_saved_model.semantics",
];

/// Whether the opaque type `name` is one of TensorFlow's resources or variants.
pub(crate) fn is_handle(name: &str) -> bool {
    name.starts_with("!tf_type.resource") || name.starts_with("!tf_type.variant")
}

pub(crate) fn default_outputs(count: usize) -> Vec<Name> {
    (0..count).map(|index| format!("output_{index}").into()).collect()
}

pub(crate) fn is_word_start(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

pub(crate) fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.')
}

/// Whether `text` needs no quotes as a name.
pub(crate) fn is_word(text: &str) -> bool {
    text.starts_with(is_word_start) && text.chars().all(is_word_part)
}

/// The attributes of core operators that the text may leave out, with the values that they then have.
fn defaults() -> impl Iterator<Item = (&'static str, Attr)> {
    let flags = ["approximate", "exclusive", "keep_dims", "log", "reverse", "transpose_x", "transpose_y"];
    [("activation", Activation::None.to_attr()), ("attributes", Attr::Dict(Attrs::default()))]
        .into_iter()
        .chain(flags.map(|name| (name, Attr::Bool(false))))
        .chain(["batch_dims", "seed", "seed2"].map(|name| (name, Attr::Int(0))))
}

/// The name of a core operator after `mill.`, and its attributes that don't go without saying.
/// An elementwise function goes by its own name: `mill.add`, `mill.tanh`, `mill.lt`.
pub(crate) fn spell(op: &Op) -> (&'static str, Vec<(&'static str, Attr)>) {
    let (name, implied) = match op {
        Op::Unary(op) => (op.function.into(), "function"),
        Op::Binary(op) => (op.function.into(), "function"),
        Op::Compare(op) => (op.comparison.into(), "comparison"),
        _ => (op.kind().into(), ""),
    };
    let mut attributes = op.attributes();
    attributes.retain(|attribute| attribute.0 != implied && !defaults().any(|default| default == *attribute));
    (name, attributes)
}

/// The inverse of [`spell`].
pub(crate) fn core_op(name: &str, written: &[(Name, Attr)]) -> Result<Op> {
    let function = (name.parse::<UnaryFn>().map(Op::from))
        .or_else(|_| name.parse::<BinaryFn>().map(Op::from))
        .or_else(|_| name.parse::<Comparison>().map(Op::from));
    let (kind, implied) = match (name.parse::<OpKind>(), function) {
        (Ok(kind), _) if kind != OpKind::Foreign => (kind, Vec::new()),
        (_, Ok(op)) => (op.kind(), op.attributes()),
        _ => return Err(Error::new(format!("there is no operator `mill.{name}`"))),
    };
    // The sort of `Attrs` is stable and its lookup takes the first, so what is written wins.
    let unwritten = implied.into_iter().chain(defaults()).map(|(name, attr)| (Name::from(name), attr));
    let op = Op::from_attributes(kind, &written.iter().cloned().chain(unwritten).collect())?;
    let known = op.attributes();
    if let Some((stray, _)) = written.iter().find(|(key, _)| known.iter().all(|(known, _)| **known != **key)) {
        bail!("`mill.{name}` has no attribute `{stray}`");
    }
    Ok(op)
}
