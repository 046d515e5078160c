//! Python's values as Keras writes them: settings, a call's arguments, and the tensors that flow between layers.

use litemill_ir::Value;
use serde_json::Value as Json;

/// A tensor, with the mask that Keras carries along with it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Masked {
    pub value: Value,
    pub mask: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub enum Data {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    /// A list or a tuple.
    List(Vec<Data>),
    /// Sorted by key, which is the order in which Keras flattens one.
    Dict(Vec<(String, Data)>),
    Tensor(Masked),
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self::Tensor(Masked { value, mask: None })
    }
}

impl<T: Into<Data>> FromIterator<T> for Data {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// What Python's JSON has besides numbers, and what stands for each while it is parsed.
const NON_FINITE: [(&str, f64); 3] = [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];
const NON_FINITE_KEY: &str = "__float__";

impl Data {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let json = quote_non_finite(litemill_source::without_byte_order_mark(json));
        serde_json::from_slice(&json).map(Self::from_json).map_err(|error| error.to_string())
    }

    fn from_json(json: Json) -> Self {
        match json {
            Json::Null => Self::None,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => number.as_i64().map_or(Self::Float(number.as_f64().unwrap_or(f64::NAN)), Self::Int),
            Json::String(text) => Self::Text(text),
            Json::Array(items) => items.into_iter().map(Self::from_json).collect(),
            Json::Object(entries) => {
                let mut entries: Vec<_> = entries.into_iter().map(|(key, json)| (key, Self::from_json(json))).collect();
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Self::Dict(entries).unwrapped()
            }
        }
    }

    /// The plain value of what Keras wraps to keep a Python type that makes no difference here.
    fn unwrapped(self) -> Self {
        if let Some((_, number)) = NON_FINITE.iter().find(|(name, _)| self.get(NON_FINITE_KEY).text() == Some(name)) {
            return Self::Float(*number);
        }
        match self.class() {
            "__tuple__" if self.has("items") => self.get("items").clone(),
            "__tuple__" | "__numpy__" | "__tensor__" | "__bytes__" => self.get("config").get("value").clone(),
            "TensorShape" if self.has("items") => self.get("items").clone(),
            _ => self,
        }
    }

    pub fn dict<const N: usize>(entries: [(&str, Self); N]) -> Self {
        Self::Dict(entries.map(|(key, data)| (key.into(), data)).into())
    }

    /// The entry `key` of a dict; `None` if there is none.
    pub fn get(&self, key: &str) -> &Self {
        self.entries().iter().find(|entry| entry.0 == key).map_or(&Self::None, |entry| &entry.1)
    }

    pub fn has(&self, key: &str) -> bool {
        *self.get(key) != Self::None
    }

    pub fn set(&mut self, key: &str, data: Self) {
        if let Self::Dict(entries) = self {
            entries.retain(|entry| entry.0 != key);
            entries.push((key.into(), data));
        }
    }

    pub fn entries(&self) -> &[(String, Self)] {
        if let Self::Dict(entries) = self { entries } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The class of a serialised object, or nothing.
    pub fn class(&self) -> &str {
        self.get("class_name").text().unwrap_or_default()
    }

    /// The tensors within, in Keras's order.
    pub fn tensors(&self) -> Vec<Masked> {
        match self {
            Self::Tensor(tensor) => vec![*tensor],
            Self::List(items) => items.iter().flat_map(Self::tensors).collect(),
            Self::Dict(entries) => entries.iter().flat_map(|entry| entry.1.tensors()).collect(),
            _ => Vec::new(),
        }
    }

    /// A copy in which `replace` has had its say on each part, from the outside in.
    pub fn try_map<E>(&self, replace: &mut impl FnMut(&Self) -> Result<Option<Self>, E>) -> Result<Self, E> {
        Ok(match (replace(self)?, self) {
            (Some(replacement), _) => replacement,
            (None, Self::List(items)) => items.iter().map(|item| item.try_map(replace)).collect::<Result<_, E>>()?,
            (None, Self::Dict(entries)) => {
                let entries = entries.iter().map(|(key, data)| Ok((key.clone(), data.try_map(replace)?)));
                Self::Dict(entries.collect::<Result<_, E>>()?)
            }
            (None, other) => other.clone(),
        })
    }
}

fn quote_non_finite(json: &[u8]) -> Vec<u8> {
    let (mut quoted, mut rest, mut in_string) = (Vec::with_capacity(json.len()), json, false);
    while let Some(&byte) = rest.first() {
        let mut length = if in_string && byte == b'\\' { rest.len().min(2) } else { 1 };
        in_string ^= byte == b'"';
        let may_start = !in_string && matches!(byte, b'N' | b'I' | b'-');
        match NON_FINITE.iter().find(|(name, _)| may_start && rest.starts_with(name.as_bytes())) {
            Some((name, _)) => {
                quoted.extend(format!(r#"{{"{NON_FINITE_KEY}":"{name}"}}"#).bytes());
                length = name.len();
            }
            None => quoted.extend(&rest[..length]),
        }
        rest = &rest[length..];
    }
    quoted
}

/// A Rust type that a setting can be read as.
pub trait FromData: Sized {
    fn from_data(data: &Data) -> Option<Self>;
}

macro_rules! from_data {
    ($($type:ty: $($pattern:pat => $value:expr),+;)*) => {$(
        impl FromData for $type {
            fn from_data(data: &Data) -> Option<Self> {
                match data {
                    $($pattern => $value,)+
                    _ => None,
                }
            }
        }
    )*};
}

from_data! {
    bool: Data::Bool(flag) => Some(*flag), Data::Int(number) => Some(*number != 0);
    i64: Data::Int(number) => i32::try_from(*number).ok().map(i64::from);
    usize: Data::Int(number) => i32::try_from(*number).ok()?.try_into().ok();
    f64: Data::Float(number) => Some(*number), Data::Int(number) => Some(*number as f64);
    String: Data::Text(text) => Some(text.clone());
}

/// Keras takes one item for a list of one.
impl<T: FromData> FromData for Vec<T> {
    fn from_data(data: &Data) -> Option<Self> {
        match data {
            Data::List(items) => items.iter().map(T::from_data).collect(),
            item => Some(vec![T::from_data(item)?]),
        }
    }
}

impl<T: FromData> FromData for Option<T> {
    fn from_data(data: &Data) -> Option<Self> {
        if *data == Data::None { Some(None) } else { T::from_data(data).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_s_json_is_read() {
        let data =
            Data::parse(br#"{"a": [-Infinity, -1], "b": "\"NaN", "c": {"class_name": "__tuple__", "items": [2]}}"#)
                .unwrap();
        assert_eq!(Vec::from_data(data.get("a")), Some(vec![f64::NEG_INFINITY, -1.0]));
        assert_eq!(data.get("b").text(), Some("\"NaN"));
        assert_eq!(data.get("c").items(), [Data::Int(2)]);
    }
}
