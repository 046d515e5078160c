//! Arithmetic on any element type through one of a few wide ones, a block at a time, so that each function is
//! compiled once or twice rather than for fifteen types.

use half::slice::HalfFloatSliceExt;
use litemill_tensor::{Complex32, Complex64, DType, Result, Tensor, bf16, f16};

use crate::check::{room_for, room_for_bytes};

/// Elements converted at a time: few enough to stay in the first-level cache.
const BLOCK: usize = 1024;

/// A type to compute in. Its conversions are those of [`cast`](crate::cast); strings convert to nothing.
pub(crate) trait Wide: Copy + PartialEq + num_traits::Num {
    /// Appends the elements of type `dtype` in `bytes` to `values`.
    fn load(dtype: DType, bytes: &[u8], values: &mut Vec<Self>);
    /// Appends `values` to `bytes` as elements of type `dtype`.
    fn store(dtype: DType, values: &[Self], bytes: &mut Vec<u8>);
}

fn read<T: bytemuck::Pod, W>(bytes: &[u8], values: &mut Vec<W>, convert: impl Fn(T) -> W) {
    values.extend(bytes.chunks_exact(size_of::<T>()).map(|cell| convert(bytemuck::pod_read_unaligned(cell))));
}

fn write<T: bytemuck::Pod, W: Copy>(values: &[W], bytes: &mut Vec<u8>, convert: impl Fn(W) -> T) {
    let converted: Vec<T> = values.iter().map(|&value| convert(value)).collect();
    bytes.extend_from_slice(bytemuck::cast_slice(&converted));
}

/// `$narrow` is the type through which a value wraps to 8 or 16 bits.
macro_rules! real_wide {
    ($($type:ty, $narrow:ty;)*) => {$(
        impl Wide for $type {
            fn load(dtype: DType, bytes: &[u8], values: &mut Vec<Self>) {
                match dtype {
                    DType::Bool => read(bytes, values, |x: u8| u8::from(x != 0) as Self),
                    DType::I8 => read(bytes, values, |x: i8| x as Self),
                    DType::I16 => read(bytes, values, |x: i16| x as Self),
                    DType::I32 => read(bytes, values, |x: i32| x as Self),
                    DType::I64 => read(bytes, values, |x: i64| x as Self),
                    DType::U8 => read(bytes, values, |x: u8| x as Self),
                    DType::U16 => read(bytes, values, |x: u16| x as Self),
                    DType::U32 => read(bytes, values, |x: u32| x as Self),
                    DType::U64 => read(bytes, values, |x: u64| x as Self),
                    DType::F16 => {
                        let singles = bytemuck::pod_collect_to_vec::<u8, f16>(bytes).to_f32_vec();
                        values.extend(singles.into_iter().map(|x| x as Self));
                    }
                    DType::BF16 => read(bytes, values, |x: bf16| x.to_f32() as Self),
                    DType::F32 => read(bytes, values, |x: f32| x as Self),
                    DType::F64 => read(bytes, values, |x: f64| x as Self),
                    DType::C64 => read(bytes, values, |x: Complex32| x.re as Self),
                    DType::C128 => read(bytes, values, |x: Complex64| x.re as Self),
                    DType::Str => {}
                }
            }

            fn store(dtype: DType, values: &[Self], bytes: &mut Vec<u8>) {
                match dtype {
                    DType::Bool => write(values, bytes, |x| u8::from(x != 0 as Self)),
                    DType::I8 | DType::U8 => write(values, bytes, |x| x as $narrow as u8),
                    DType::I16 | DType::U16 => write(values, bytes, |x| x as $narrow as u16),
                    DType::I32 => write(values, bytes, |x| x as i32),
                    DType::I64 => write(values, bytes, |x| x as i64),
                    DType::U32 => write(values, bytes, |x| x as u32),
                    DType::U64 => write(values, bytes, |x| x as u64),
                    DType::F16 => {
                        let singles: Vec<f32> = values.iter().map(|&x| x as f32).collect();
                        let mut halves = vec![f16::ZERO; singles.len()];
                        halves.convert_from_f32_slice(&singles);
                        bytes.extend_from_slice(bytemuck::cast_slice(&halves));
                    }
                    DType::BF16 => write(values, bytes, |x| bf16::from_f32(x as f32)),
                    DType::F32 => write(values, bytes, |x| x as f32),
                    DType::F64 => write(values, bytes, |x| x as f64),
                    DType::C64 => write(values, bytes, |x| Complex32::from(x as f32)),
                    DType::C128 => write(values, bytes, |x| Complex64::from(x as f64)),
                    DType::Str => {}
                }
            }
        }
    )*};
}

real_wide! {
    i128, i128;
    f32, i32;
    f64, i32;
}

macro_rules! complex_wide {
    ($($type:ty, $part:ty;)*) => {$(
        impl Wide for $type {
            fn load(dtype: DType, bytes: &[u8], values: &mut Vec<Self>) {
                let mut parts = Vec::new();
                <$part>::load(dtype.real(), bytes, &mut parts);
                if dtype.is_complex() {
                    values.extend_from_slice(bytemuck::cast_slice(&parts));
                } else {
                    values.extend(parts.into_iter().map(Self::from));
                }
            }

            fn store(dtype: DType, values: &[Self], bytes: &mut Vec<u8>) {
                if dtype.is_complex() {
                    <$part>::store(dtype.real(), bytemuck::cast_slice(values), bytes);
                } else {
                    <$part>::store(dtype, &values.iter().map(|z| z.re).collect::<Vec<_>>(), bytes);
                }
            }
        }
    )*};
}

complex_wide! {
    Complex32, f32;
    Complex64, f64;
}

/// The kind of arithmetic that an element type has. Booleans count as integers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Domain {
    Integer,
    Real,
    Complex,
}

impl Domain {
    pub(crate) fn of(dtype: DType) -> Result<Self> {
        ensure!(dtype != DType::Str, "expected numbers, found strings");
        Ok(match dtype {
            _ if dtype.is_float() => Self::Real,
            _ if dtype.is_complex() => Self::Complex,
            _ => Self::Integer,
        })
    }
}

/// Evaluates `$body` with `$W` as the wide type that holds every value of `$dtype` exactly.
macro_rules! with_wide {
    ($dtype:expr, $W:ident => $body:expr) => {
        match crate::wide::Domain::of($dtype)? {
            crate::wide::Domain::Integer => {
                type $W = i128;
                $body
            }
            crate::wide::Domain::Real => {
                type $W = f64;
                $body
            }
            crate::wide::Domain::Complex => {
                type $W = litemill_tensor::Complex64;
                $body
            }
        }
    };
}

/// Whether `f32` holds every value of this float type.
pub(crate) fn fits_f32(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F16 | DType::BF16)
}

/// Shows `visit` the elements of `x`, a block at a time.
pub(crate) fn for_blocks<W: Wide>(x: &Tensor, visit: &mut dyn FnMut(&mut [W])) -> Result<()> {
    Domain::of(x.dtype())?;
    let mut block = Vec::new();
    for bytes in x.bytes().chunks(BLOCK * x.dtype().size()) {
        block.clear();
        W::load(x.dtype(), bytes, &mut block);
        visit(&mut block);
    }
    Ok(())
}

pub(crate) fn load<W: Wide>(x: &Tensor) -> Result<Vec<W>> {
    let mut values = room_for(x.dtype(), x.shape())?;
    for_blocks(x, &mut |block| values.extend_from_slice(block))?;
    Ok(values)
}

pub(crate) fn store<W: Wide>(dtype: DType, shape: &[usize], values: &[W]) -> Result<Tensor> {
    let mut bytes = room_for_bytes(dtype, shape)?;
    values.chunks(BLOCK).for_each(|block| W::store(dtype, block, &mut bytes));
    Tensor::from_bytes(dtype, shape, bytes.into())
}

/// A tensor of `dtype` made of the blocks of `x`, each changed in place by `update`.
pub(crate) fn map_blocks<W: Wide>(x: &Tensor, dtype: DType, update: &mut dyn FnMut(&mut [W])) -> Result<Tensor> {
    let mut bytes = room_for_bytes(dtype, x.shape())?;
    for_blocks(x, &mut |block| {
        update(block);
        W::store(dtype, block, &mut bytes);
    })?;
    Tensor::from_bytes(dtype, x.shape(), bytes.into())
}

pub(crate) fn map<W: Wide>(x: &Tensor, dtype: DType, function: impl Fn(W) -> W) -> Result<Tensor> {
    map_blocks(x, dtype, &mut |block: &mut [W]| block.iter_mut().for_each(|value| *value = function(*value)))
}

/// Applies `function` to pairs of elements of one type, which broadcast.
pub(crate) fn zip<W: Wide>(x: &Tensor, y: &Tensor, dtype: DType, function: &dyn Fn(W, W) -> W) -> Result<Tensor> {
    let shape = crate::broadcast_shapes(x.shape(), y.shape())?;
    let (x, y) = (crate::broadcast(x, &shape)?, crate::broadcast(y, &shape)?);
    let mut blocks = y.bytes().chunks(BLOCK * y.dtype().size());
    let mut right = Vec::new();
    map_blocks(&x, dtype, &mut |left: &mut [W]| {
        right.clear();
        W::load(y.dtype(), blocks.next().unwrap_or_default(), &mut right);
        left.iter_mut().zip(&right).for_each(|(a, &b)| *a = function(*a, b));
    })
}
