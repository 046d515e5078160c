//! The options of an operator as attributes, spelled as the `tfl` dialect spells them.

use litemill_ir::{Attr, AttrValue, Name};

/// A type that a field of an operator's options can have.
pub(super) trait Setting: Sized {
    fn to_attr(&self) -> Attr;
    fn from_attr(attr: &Attr) -> Option<Self>;
}

macro_rules! scalar_settings {
    ($($type:ty: $wide:ty, $widen:expr, $narrow:expr;)*) => {$(
        impl Setting for $type {
            fn to_attr(&self) -> Attr {
                AttrValue::to_attr(&$widen(self.clone()))
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                <$wide as AttrValue>::from_attr(attr).and_then($narrow)
            }
        }
    )*};
    ($($integer:ty),*) => { scalar_settings! { $($integer: i64, i64::from, |wide: i64| wide.try_into().ok();)* } };
}

scalar_settings! {
    bool: bool, bool::from, Some;
    i64: i64, i64::from, Some;
    f32: f64, f64::from, |wide| Some(wide as f32);
    String: Name, Name::from, |name| Some(name.to_string());
}
scalar_settings!(i8, i32, u32);

impl<T: Setting> Setting for Vec<T> {
    fn to_attr(&self) -> Attr {
        Attr::List(self.iter().map(T::to_attr).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        if let Attr::List(items) = attr { items.iter().map(T::from_attr).collect() } else { None }
    }
}

/// The member of an enumeration that `attr` names: as `"SAME"`, or as `#tfl<mirror_pad_attr REFLECT>`.
pub(super) fn member(attr: &Attr) -> Option<Name> {
    match attr {
        Attr::Opaque(text) => text.trim_end_matches('>').rsplit(' ').next().map(Name::from),
        _ => AttrValue::from_attr(attr),
    }
}

/// Gives a table of options its attributes.
macro_rules! settings {
    ($table:ident { $($slot:literal $field:ident: $type:ty $(= $default:expr)?),* $(,)? }) => {
        impl $table {
            fn attributes(&self) -> Vec<(&'static str, litemill_ir::Attr)> {
                vec![$((stringify!($field).trim_start_matches("r#"), super::settings::Setting::to_attr(&self.$field))),*]
            }

            fn from_attributes(attributes: &litemill_ir::Attrs) -> Result<Self> {
                let mut table = Self::default();
                $(let name = stringify!($field).trim_start_matches("r#");
                if let Some(attr) = attributes.get(name) {
                    let wrong = || litemill_ir::Error::new(format!("`{name}` can't be {attr:?}"));
                    table.$field = super::settings::Setting::from_attr(attr).ok_or_else(wrong)?;
                })*
                Ok(table)
            }
        }
    };
}

/// Declares the union of operators' options, whose tables are also attributes.
macro_rules! options {
    ($(#[$meta:meta])* $name:ident; $($tag:literal => $variant:ident($table:ident) { $($fields:tt)* })*) => {
        union! { $(#[$meta])* $name; $($tag => $variant($table) { $($fields)* })* }
        $(super::settings::settings! { $table { $($fields)* } })*

        impl $name {
            /// Every field, under its name.
            pub(crate) fn attributes(&self) -> Vec<(&'static str, litemill_ir::Attr)> {
                match self {
                    Self::None => Vec::new(),
                    $(Self::$variant(table) => table.attributes(),)*
                }
            }

            /// The table `variant`, in any case of letters, with the fields that `attributes` give.
            pub(crate) fn from_attributes(variant: &str, attributes: &litemill_ir::Attrs) -> Result<Self> {
                $(if variant.eq_ignore_ascii_case(stringify!($variant)) {
                    return $table::from_attributes(attributes).map(Self::$variant);
                })*
                Ok(Self::None)
            }
        }
    };
}

pub(super) use {options, settings};
