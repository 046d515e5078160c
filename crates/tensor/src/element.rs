//! The Rust types behind each [`DType`].

use bytemuck::{Pod, Zeroable};

use crate::{Complex32, Complex64, DType, bf16, f16};

/// A boolean as files store it: any byte, true unless it is zero.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    #[inline]
    pub fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    #[inline]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl PartialEq for Bool {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// An element of fixed size. Conversions behave as Rust's `as`, and take a complex number's real part.
pub trait Element: Pod + PartialEq + Send + Sync + std::fmt::Debug {
    const DTYPE: DType;
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
    fn to_f64(self) -> f64;
    fn to_i64(self) -> i64;
}

macro_rules! primitive_elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            #[inline]
            fn from_f64(value: f64) -> Self { value as Self }
            #[inline]
            fn from_i64(value: i64) -> Self { value as Self }
            #[inline]
            fn to_f64(self) -> f64 { self as f64 }
            #[inline]
            fn to_i64(self) -> i64 { self as i64 }
        }
    )*};
}

primitive_elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
primitive_elements!(f32 => F32, f64 => F64);

macro_rules! elements_through_f64 {
    ($($type:ty => $dtype:ident, $from:expr, $to:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            #[inline]
            fn from_f64(value: f64) -> Self { $from(value) }
            #[inline]
            fn from_i64(value: i64) -> Self { $from(value as f64) }
            #[inline]
            fn to_f64(self) -> f64 { $to(self) }
            #[inline]
            fn to_i64(self) -> i64 { $to(self) as i64 }
        }
    )*};
}

elements_through_f64! {
    Bool => Bool, |x: f64| Bool::from(x != 0.0), |x: Bool| f64::from(x.get());
    f16 => F16, f16::from_f64, f16::to_f64;
    bf16 => BF16, bf16::from_f64, bf16::to_f64;
    Complex32 => C64, |x: f64| Complex32::from(x as f32), |x: Complex32| f64::from(x.re);
    Complex64 => C128, Complex64::from, |x: Complex64| x.re;
}

/// Evaluates `$body` with `$T` as the [`Element`] type of `$dtype`, or `$string` for strings.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr, Str => $string:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body, $string,
            Bool $crate::Bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 $crate::f16, BF16 $crate::bf16, F32 f32, F64 f64, C64 $crate::Complex32, C128 $crate::Complex64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $string:expr, $($name:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$name => {
                type $T = $type;
                $body
            })*
            $crate::DType::Str => $string,
        }
    };
}
