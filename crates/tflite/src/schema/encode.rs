//! How the schema is declared, and how what it declares becomes a flatbuffer.

use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut};

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset, field_index_to_field_offset};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(super) type Offset = WIPOffset<UnionWIPOffset>;

pub(super) struct Builder {
    inner: FlatBufferBuilder<'static>,
    /// Long vectors by their elements' size and bytes, since scales and zero points often repeat.
    vectors: FxHashMap<(usize, Vec<u8>), Offset>,
    /// Strings by their hashes. The library's own pool copies each, which is most of the time for a deep graph.
    strings: FxHashMap<u64, Offset>,
}

impl Builder {
    fn shared_string(&mut self, text: &str) -> Offset {
        let create = || self.inner.create_string(text).as_union_value();
        let offset = *self.strings.entry(FxBuildHasher.hash_one(text)).or_insert_with(create);
        let written = self.inner.unfinished_data();
        let stored =
            written[written.len() - offset.value() as usize..].strip_prefix(&(text.len() as u32).to_le_bytes());
        let is_same = stored.is_some_and(|stored| stored.starts_with(text.as_bytes()));
        if is_same { offset } else { self.inner.create_string(text).as_union_value() }
    }

    fn shared_vector<T: Push<Output = T> + bytemuck::NoUninit>(&mut self, elements: &[T]) -> Offset {
        const LEAST_BYTES: usize = 32;
        let (bytes, mut create) =
            (bytemuck::cast_slice(elements), || self.inner.create_vector(elements).as_union_value());
        if bytes.len() < LEAST_BYTES {
            return create();
        }
        *self.vectors.entry((size_of::<T>(), bytes.to_vec())).or_insert_with(create)
    }
}

impl Deref for Builder {
    type Target = FlatBufferBuilder<'static>;
    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}

/// A type that a table's field can have.
pub(super) trait Field {
    /// Writes what lies outside the table, which must be done before the table is begun.
    fn stage(&self, _: &mut Builder) -> Option<Offset> {
        None
    }

    /// Writes the field itself, unless it holds `default`.
    fn put(&self, builder: &mut Builder, slot: u16, staged: Option<Offset>, _default: &Self) {
        put_offset(builder, slot, staged);
    }
}

pub(super) fn put_offset(builder: &mut Builder, slot: u16, staged: Option<Offset>) {
    if let Some(offset) = staged {
        builder.push_slot_always(field_index_to_field_offset(slot), offset);
    }
}

pub(super) trait Table {
    fn write(&self, builder: &mut Builder) -> Offset;
}

macro_rules! scalar_fields {
    ($($scalar:ty),*) => {$(
        impl Field for $scalar {
            fn put(&self, builder: &mut Builder, slot: u16, _: Option<Offset>, default: &Self) {
                builder.push_slot(field_index_to_field_offset(slot), *self, *default);
            }
        }

        impl Field for Vec<$scalar> {
            fn stage(&self, builder: &mut Builder) -> Option<Offset> {
                Some(builder.shared_vector(self))
            }
        }
    )*};
}

scalar_fields!(bool, i8, u8, u16, i32, u32, i64, u64, f32);

impl Field for String {
    fn stage(&self, builder: &mut Builder) -> Option<Offset> {
        Some(builder.shared_string(self))
    }
}

impl<T: Table> Field for Vec<T> {
    fn stage(&self, builder: &mut Builder) -> Option<Offset> {
        let tables: Vec<_> = self.iter().map(|table| table.write(builder)).collect();
        Some(builder.create_vector(&tables).as_union_value())
    }
}

impl<T: Field> Field for Option<T> {
    fn stage(&self, builder: &mut Builder) -> Option<Offset> {
        self.as_ref()?.stage(builder)
    }
}

/// A byte vector that follows the tables: its length is this many bytes past their end.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Appended(pub Option<u32>);

impl Field for Appended {
    fn put(&self, builder: &mut Builder, slot: u16, _: Option<Offset>, _: &Self) {
        if let Some(past_end) = self.0 {
            // A flatbuffer is built back to front, so the distance to its end is known already.
            let to_end = builder.unfinished_data().len().next_multiple_of(size_of::<u32>()) + size_of::<u32>();
            builder.push_slot_always(field_index_to_field_offset(slot), to_end as u32 + past_end);
        }
    }
}

/// The alignment of buffers' data, which the length of the tables is a multiple of.
pub const ALIGNMENT: usize = align_of::<Aligned>();

#[repr(align(16))]
struct Aligned;

impl Push for Aligned {
    type Output = Self;

    // SAFETY: it writes nothing.
    unsafe fn push(&self, _: &mut [u8], _: usize) {}
}

impl super::Model {
    /// The start of a .tflite file: everything but the buffers' data.
    pub fn encode(&self) -> Vec<u8> {
        const USUAL_BYTES_PER_TENSOR: usize = 128;
        let tensor_count: usize = self.subgraphs.iter().map(|subgraph| subgraph.tensors.len()).sum();
        let inner = FlatBufferBuilder::with_capacity((USUAL_BYTES_PER_TENSOR * tensor_count).clamp(1 << 12, 1 << 28));
        let mut builder = Builder { inner, vectors: FxHashMap::default(), strings: FxHashMap::default() };
        builder.push(Aligned);
        let root = self.write(&mut builder);
        builder.finish(root, Some(super::FILE_IDENTIFIER));
        builder.finished_data().to_vec()
    }
}

/// Declares enumerations. They are open, since a newer file may hold a number that we do not know.
macro_rules! enumerations {
    ($($(#[$meta:meta])* $name:ident: $scalar:ty { $($member:ident = $number:literal),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub $scalar);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl $name {
            $(pub const $member: Self = Self($number);)*

            /// The member that is displayed as `name`.
            pub fn named(name: &str) -> Option<Self> {
                [$((stringify!($member), Self::$member)),*].into_iter().find(|(own, _)| *own == name).map(|(_, it)| it)
            }
        }

        impl super::settings::Setting for $name {
            fn to_attr(&self) -> litemill_ir::Attr {
                litemill_ir::Attr::Str(self.to_string().into())
            }

            fn from_attr(attr: &litemill_ir::Attr) -> Option<Self> {
                Self::named(&super::settings::member(attr)?)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.0 {
                    $($number => f.write_str(stringify!($member)),)*
                    unknown => write!(f, "{}({unknown})", stringify!($name)),
                }
            }
        }

        impl Read for $name {
            const BYTES: usize = <$scalar>::BYTES;

            fn read(file: &File, at: usize) -> Result<Self> {
                <$scalar>::read(file, at).map(Self)
            }
        }

        impl Field for $name {
            fn put(&self, builder: &mut Builder, slot: u16, _: Option<Offset>, default: &Self) {
                self.0.put(builder, slot, None, &default.0);
            }
        }
    )*};
}

/// Declares tables. A field is `slot name: type`, with `= default` if that is not zero.
macro_rules! tables {
    ($($(#[$meta:meta])* $name:ident {
        $($(#[$field_meta:meta])* $slot:literal $field:ident: $type:ty $(= $default:expr)?),* $(,)?
    })*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: tables!(@default $($default)?),)* }
            }
        }

        impl Read for $name {
            fn read(file: &File, at: usize) -> Result<Self> {
                let (fields, default) = (file.table(at)?, Self::default());
                Ok(Self { $($field: ReadField::read_field(&fields, $slot)?.unwrap_or(default.$field),)* })
            }
        }

        impl Table for $name {
            fn write(&self, builder: &mut Builder) -> Offset {
                $(let $field = self.$field.stage(builder);)*
                let (table, default) = (builder.start_table(), Self::default());
                $(self.$field.put(builder, $slot, $field, &default.$field);)*
                builder.end_table(table).as_union_value()
            }
        }

        impl Field for $name {
            fn stage(&self, builder: &mut Builder) -> Option<Offset> {
                Some(self.write(builder))
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Declares a union and its tables, each after its tag. As a field it takes two slots: the tag's, then the table's.
macro_rules! union {
    ($(#[$meta:meta])* $name:ident; $($tag:literal => $variant:ident($table:ident) { $($fields:tt)* })*) => {
        tables! { $($table { $($fields)* })* }

        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub enum $name {
            #[default]
            None,
            $($variant($table),)*
        }

        $(impl From<$table> for $name {
            fn from(table: $table) -> Self {
                Self::$variant(table)
            }
        }

        impl $table {
            /// The table that `union` holds, or one with every field at its default.
            pub fn of(union: &$name) -> Self {
                if let $name::$variant(table) = union { table.clone() } else { Self::default() }
            }
        })*

        impl ReadField for $name {
            fn read_field(fields: &Fields, slot: usize) -> Result<Option<Self>> {
                Ok(match fields.get::<u8>(slot)? {
                    $(Some($tag) => fields.get(slot + 1)?.map(Self::$variant),)*
                    _ => None,
                })
            }
        }

        impl Field for $name {
            fn stage(&self, builder: &mut Builder) -> Option<Offset> {
                match self {
                    Self::None => None,
                    $(Self::$variant(table) => table.stage(builder),)*
                }
            }

            fn put(&self, builder: &mut Builder, slot: u16, staged: Option<Offset>, _: &Self) {
                let tag: u8 = match self {
                    Self::None => return,
                    $(Self::$variant(_) => $tag,)*
                };
                put_offset(builder, slot + 1, staged);
                tag.put(builder, slot, None, &0);
            }
        }
    };
}

pub(super) use {enumerations, tables, union};
