//! The `messages!` macro, which declares a message once for both the binary and the text format.

/// What the text format needs to know of a message.
#[derive(Debug)]
pub struct Schema {
    pub name: &'static str,
    pub fields: &'static [Field],
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub tag: u32,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Integer,
    Bool,
    Float,
    Double,
    Bytes,
    DataType,
    Message(fn() -> &'static Schema),
}

/// A message that `messages!` declared.
pub trait Described: prost::Message + Default {
    fn schema() -> &'static Schema;
}

/// Declares messages, with fields written `tag name: [optional | repeated] type;`.
///
/// The type `lazy<M>` is the message `M` left encoded, which costs nothing until someone decodes it.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* })*) => {
        $(messages!(@fields [$(#[$doc])* $name] [] $($fields)*);)*
    };
    (@fields [$(#[$doc:meta])* $name:ident] [$(($tag:tt $field:ident [$($prost:tt)*] [$($type:tt)*] $kind:expr))*]) => {
        $(#[$doc])*
        #[derive(Clone, prost::Message)]
        pub struct $name {
            $(#[prost($($prost)*, tag = $tag)] pub $field: $($type)*,)*
        }

        impl Described for $name {
            fn schema() -> &'static Schema {
                const FIELDS: &[Field] = &[$(Field { name: stringify!($field), tag: $tag, kind: $kind }),*];
                &Schema { name: stringify!($name), fields: FIELDS }
            }
        }
    };
    (@fields $head:tt $done:tt $tag:tt $field:ident: $($word:ident)+ $(<$inner:ident>)?; $($rest:tt)*) => {
        messages!(@label [$head $done $tag $field [$($rest)*]] $($word)+ $($inner)?);
    };
    (@label $state:tt optional $($type:ident)+) => { messages!(@type $state [optional Option] $($type)+); };
    (@label $state:tt repeated $($type:ident)+) => { messages!(@type $state [repeated Vec] $($type)+); };
    (@label $state:tt $($type:ident)+) => { messages!(@type $state [] $($type)+); };
    (@type $s:tt $l:tt bool) => { messages!(@add $s $l [bool] bool Kind::Bool); };
    (@type $s:tt $l:tt int32) => { messages!(@add $s $l [int32] i32 Kind::Integer); };
    (@type $s:tt $l:tt int64) => { messages!(@add $s $l [int64] i64 Kind::Integer); };
    (@type $s:tt $l:tt fixed32) => { messages!(@add $s $l [fixed32] u32 Kind::Integer); };
    (@type $s:tt $l:tt float) => { messages!(@add $s $l [float] f32 Kind::Float); };
    (@type $s:tt $l:tt double) => { messages!(@add $s $l [double] f64 Kind::Double); };
    (@type $s:tt $l:tt dtype) => { messages!(@add $s $l [int32] i32 Kind::DataType); };
    (@type $s:tt $l:tt string) => { messages!(@add $s $l [string] String Kind::Bytes); };
    (@type $s:tt $l:tt bytes) => { messages!(@add $s $l [bytes = "bytes"] Bytes Kind::Bytes); };
    (@type $s:tt $l:tt lazy $m:ident) => { messages!(@add $s $l [bytes = "bytes"] Bytes Kind::Message($m::schema)); };
    (@type $s:tt $l:tt $m:ident) => { messages!(@add $s $l [message] $m Kind::Message($m::schema)); };
    (@add [$head:tt [$($done:tt)*] $tag:tt $field:ident [$($rest:tt)*]] [] $prost:tt $type:ident $kind:expr) => {
        messages!(@fields $head [$($done)* ($tag $field $prost [$type] $kind)] $($rest)*);
    };
    (@add [$head:tt [$($done:tt)*] $tag:tt $field:ident [$($rest:tt)*]] [$label:ident $outer:ident]
        [$($prost:tt)*] $type:ident $kind:expr) => {
        messages!(@fields $head [$($done)* ($tag $field [$($prost)*, $label] [$outer<$type>] $kind)] $($rest)*);
    };
}

pub(super) use messages;
