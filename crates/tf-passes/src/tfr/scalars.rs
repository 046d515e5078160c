//! The arithmetic of attributes.

use litemill_ir::{Attr, AttrValue, DType, Error, Float, Kind, Result, Tensor, Type, bail, ensure};

/// The element type that holds a scalar of `ty`.
pub(super) fn element_type(ty: &Type) -> Option<DType> {
    let Kind::Opaque(name) = &ty.kind else { return Some(ty.dtype) };
    litemill_mlir::parse_type(&format!("tensor<{name}>")).ok().filter(Type::is_tensor).map(|ty| ty.dtype)
}

pub(super) fn integer(attr: &Attr) -> Result<i64> {
    i64::from_attr(attr)
        .or(bool::from_attr(attr).map(i64::from))
        .ok_or_else(|| Error::new("an attribute is no integer"))
}

pub(super) fn float(attr: &Attr) -> Result<f64> {
    f64::from_attr(attr).ok_or_else(|| Error::new("an attribute is no number"))
}

/// Computes the `arith` operation `name`. `predicate` is a comparison's.
pub(super) fn compute(name: &str, predicate: Option<&Attr>, operands: &[&Attr]) -> Result<Attr> {
    let checked =
        |result: Option<i64>| result.map(Attr::Int).ok_or_else(|| Error::new("it overflows, or divides by zero"));
    let real = |number| Attr::Float(Float(number));
    Ok(match (name, operands) {
        ("index_cast" | "extsi", [x]) => Attr::Int(integer(x)?),
        ("sitofp" | "extf", [x]) => real(float(x)?),
        ("addi", [x, y]) => checked(integer(x)?.checked_add(integer(y)?))?,
        ("subi", [x, y]) => checked(integer(x)?.checked_sub(integer(y)?))?,
        ("muli", [x, y]) => checked(integer(x)?.checked_mul(integer(y)?))?,
        ("divsi", [x, y]) => checked(integer(x)?.checked_div(integer(y)?))?,
        ("andi", [Attr::Bool(x), Attr::Bool(y)]) => Attr::Bool(x & y),
        ("ori", [Attr::Bool(x), Attr::Bool(y)]) => Attr::Bool(x | y),
        ("andi", [x, y]) => Attr::Int(integer(x)? & integer(y)?),
        ("ori", [x, y]) => Attr::Int(integer(x)? | integer(y)?),
        ("addf", [x, y]) => real(float(x)? + float(y)?),
        ("subf", [x, y]) => real(float(x)? - float(y)?),
        ("mulf", [x, y]) => real(float(x)? * float(y)?),
        ("divf", [x, y]) => real(float(x)? / float(y)?),
        ("cmpi", [x, y]) => compare(predicate, 's', integer(x)?, integer(y)?)?,
        ("cmpf", [x, y]) => compare(predicate, 'o', float(x)?, float(y)?)?,
        _ => bail!("`arith.{name}` can't be computed"),
    })
}

/// Only the predicates that start with `family` are known: the signed ones, or the ordered ones.
fn compare<T: PartialOrd>(predicate: Option<&Attr>, family: char, x: T, y: T) -> Result<Attr> {
    let predicate = predicate.and_then(litemill_ir::Name::from_attr).unwrap_or_default();
    let order = x.partial_cmp(&y);
    let test = match predicate.trim_start_matches(family) {
        "eq" => std::cmp::Ordering::is_eq,
        "ne" => std::cmp::Ordering::is_ne,
        "lt" => std::cmp::Ordering::is_lt,
        "le" => std::cmp::Ordering::is_le,
        "gt" => std::cmp::Ordering::is_gt,
        "ge" => std::cmp::Ordering::is_ge,
        _ => bail!("the predicate `{predicate}` is not supported"),
    };
    Ok(Attr::Bool(order.is_some_and(test)))
}

/// A scalar, or a vector for a list. Without a `dtype`, integers are int64 and other numbers float32.
pub(super) fn tensor(attr: &Attr, dtype: Option<DType>) -> Result<Tensor> {
    let (items, shape) = match attr {
        Attr::Tensor(tensor) => return Ok((**tensor).clone()),
        Attr::List(items) => (&items[..], vec![items.len()]),
        scalar => (std::slice::from_ref(scalar), Vec::new()),
    };
    if let Some(strings) =
        items.iter().map(AttrValue::from_attr).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
    {
        return Ok(Tensor::from_strings(&shape, strings)?);
    }
    let dtype = dtype.unwrap_or(match items.first() {
        Some(Attr::Bool(_)) => DType::Bool,
        _ if items.iter().any(|item| matches!(item, Attr::Float(_))) => DType::F32,
        _ => DType::I64,
    });
    ensure!(dtype != DType::Str, "numbers can't make a tensor of strings");
    Ok(match items.iter().map(integer).collect::<Result<Vec<_>>>() {
        Ok(integers) => Tensor::from_i64s(dtype, &shape, integers)?,
        Err(_) => Tensor::from_f64s(dtype, &shape, items.iter().map(float).collect::<Result<Vec<_>>>()?)?,
    })
}
