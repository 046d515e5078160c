//! Attributes in generic form: all that foreign operators have, and what core operators print as.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use litemill_tensor::Bytes;

use crate::ops::*;
use crate::quant::{Rounding, Storage};
use crate::{DType, Error, Result, Shape, Tensor};

pub type Name = Arc<str>;

/// A number that is compared by its bits, so that operators can be hashed.
#[derive(Debug, Clone, Copy)]
pub struct Float(pub f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Attr {
    Bool(bool),
    Int(i64),
    Float(Float),
    /// Not always UTF-8.
    Str(Bytes),
    Type(DType),
    /// Open sizes are [`Dim::Unknown`](crate::Dim::Unknown).
    Shape(Box<Shape>),
    Tensor(Box<Tensor>),
    /// The name of a function.
    Symbol(Name),
    List(Vec<Attr>),
    Dict(Attrs),
    /// A type or attribute that only its own dialect understands, as MLIR spells it: `!tf_type.resource`.
    Opaque(Name),
}

/// Named attributes, sorted by name. Clones share them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Attrs(Arc<[(Name, Attr)]>);

impl Attrs {
    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.0.iter().find(|(key, _)| **key == *name).map(|(_, attr)| attr)
    }

    /// The attribute `name` as a `T`, if it is there.
    pub fn optional<T: AttrValue>(&self, name: &str) -> Result<Option<T>> {
        let read = |attr| T::from_attr(attr).ok_or_else(|| Error::new(format!("`{name}` can't be {attr:?}")));
        self.get(name).map(read).transpose()
    }

    pub fn required<T: AttrValue>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::new(format!("the attribute `{name}` is missing")))
    }

    /// These attributes, with `name` set.
    pub fn with(&self, name: &str, attr: Attr) -> Self {
        self.iter().filter(|(key, _)| **key != *name).cloned().chain([(name.into(), attr)]).collect()
    }

    /// These attributes, but for `names`.
    pub fn without(&self, names: &[&str]) -> Self {
        self.iter().filter(|(key, _)| !names.contains(&&**key)).cloned().collect()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Name, Attr)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<N: Into<Name>> FromIterator<(N, Attr)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (N, Attr)>>(entries: I) -> Self {
        let mut entries: Vec<(Name, Attr)> = entries.into_iter().map(|(name, attr)| (name.into(), attr)).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Self(entries.into())
    }
}

/// A Rust type that an [`Attr`] can hold.
pub trait AttrValue: Sized {
    fn to_attr(&self) -> Attr;
    fn from_attr(attr: &Attr) -> Option<Self>;
}

macro_rules! attr_values {
    ($($type:ty: |$value:ident| $to:expr, $($pattern:pat $(if $guard:expr)? => $from:expr),+;)*) => {$(
        impl AttrValue for $type {
            fn to_attr(&self) -> Attr {
                let $value = self;
                $to
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                match attr {
                    $($pattern $(if $guard)? => $from,)+
                    _ => None,
                }
            }
        }
    )*};
}

fn text(text: &str) -> Attr {
    Attr::Str(Bytes::copy_from_slice(text.as_bytes()))
}

attr_values! {
    bool: |x| Attr::Bool(*x), Attr::Bool(x) => Some(*x);
    i64: |x| Attr::Int(*x), Attr::Int(x) => Some(*x);
    usize: |x| Attr::Int(*x as i64), Attr::Int(x) => i32::try_from(*x).ok()?.try_into().ok();
    f64: |x| Attr::Float(Float(*x)), Attr::Float(x) => Some(x.0), Attr::Int(x) => Some(*x as f64);
    Bytes: |x| Attr::Str(x.clone()), Attr::Str(x) => Some(x.clone());
    Name: |x| text(x), Attr::Str(x) => str::from_utf8(x).ok().map(Name::from), Attr::Symbol(x) => Some(x.clone());
    DType: |x| Attr::Type(*x), Attr::Type(x) => Some(*x);
    Shape: |x| Attr::Shape(Box::new(x.clone())), Attr::Shape(x) => Some((**x).clone());
    Tensor: |x| Attr::Tensor(Box::new(x.clone())), Attr::Tensor(x) => Some((**x).clone());
    Attrs: |x| Attr::Dict(x.clone()), Attr::Dict(x) => Some(x.clone());
    [usize; 2]: |x| x.to_vec().to_attr(), list @ Attr::List(_) => Vec::from_attr(list)?.try_into().ok();
    Padding: |x| match x {
            Padding::Valid => text("valid"),
            Padding::Same => text("same"),
            Padding::Explicit(amounts) => amounts.to_attr(),
        },
        Attr::Str(x) if x == "valid" => Some(Padding::Valid),
        Attr::Str(x) if x == "same" => Some(Padding::Same),
        list @ Attr::List(_) => Vec::from_attr(list).map(Padding::Explicit);
}

impl AttrValue for Float {
    fn to_attr(&self) -> Attr {
        Attr::Float(*self)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        f64::from_attr(attr).map(Self)
    }
}

impl<T: AttrValue> AttrValue for Vec<T> {
    fn to_attr(&self) -> Attr {
        Attr::List(self.iter().map(T::to_attr).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let Attr::List(items) = attr else { return None };
        items.iter().map(T::from_attr).collect()
    }
}

macro_rules! choices_as_text {
    ($($type:ty),*) => {
        attr_values! {$($type: |x| text(x.into()), Attr::Str(x) => str::from_utf8(x).ok()?.parse().ok();)*}
    };
}

choices_as_text!(UnaryFn, BinaryFn, Comparison, Reduction, Extremum, Activation, PoolFn, FilterLayout, MirrorMode);
choices_as_text!(Interpolation, Sampling, FftKind, NormKind, Distribution, Storage, Rounding);
