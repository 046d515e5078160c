use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{DType, Element, Error, MappedFile, Result, with_element};

/// A tensor's size along each axis.
pub type Sizes = SmallVec<[usize; 4]>;

/// The product of `shape`, unless it overflows.
pub fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
}

/// An immutable, row-major array. Clones share its storage.
///
/// Tensors are equal when their types, shapes and bits are, so NaN equals itself and 0 differs from -0.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Sizes,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    /// Little-endian and not always aligned.
    Fixed(Bytes, Option<MappedFile>),
    Strings(Arc<[Bytes]>),
}

struct Owned<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Owned<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, Bytes::from_owner(Owned(values)))
    }

    pub fn vector<T: Element>(values: Vec<T>) -> Self {
        let shape = Sizes::from_slice(&[values.len()]);
        Self { dtype: T::DTYPE, shape, storage: Storage::Fixed(Bytes::from_owner(Owned(values)), None) }
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Self { shape: Sizes::new(), ..Self::vector(vec![value]) }
    }

    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Bytes) -> Result<Self> {
        let expected = element_count(shape).and_then(|count| count.checked_mul(dtype.size()));
        if dtype == DType::Str || expected != Some(bytes.len()) {
            return Err(Error(format!("{} bytes do not make a {dtype} tensor of shape {shape:?}", bytes.len())));
        }
        Ok(Self { dtype, shape: shape.into(), storage: Storage::Fixed(bytes, None) })
    }

    pub fn from_strings(shape: &[usize], strings: Vec<Bytes>) -> Result<Self> {
        if element_count(shape) != Some(strings.len()) {
            return Err(Error(format!("{} strings do not make a tensor of shape {shape:?}", strings.len())));
        }
        Ok(Self { dtype: DType::Str, shape: shape.into(), storage: Storage::Strings(strings.into()) })
    }

    /// Converts each of `values` to `dtype`.
    pub fn from_f64s(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let values = values.into_iter();
        with_element!(dtype, T => Self::new(shape, values.map(<T as Element>::from_f64).collect()), Str => Err(no_number()))
    }

    /// Converts each of `values` to `dtype`.
    pub fn from_i64s(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = i64>) -> Result<Self> {
        let values = values.into_iter();
        with_element!(dtype, T => Self::new(shape, values.map(T::from_i64).collect()), Str => Err(no_number()))
    }

    /// Notes that the bytes lie in `file`, so that [`release`](Self::release) can drop their pages.
    pub fn mapped_from(mut self, file: &MappedFile) -> Self {
        if let Storage::Fixed(_, source) = &mut self.storage {
            *source = Some(file.clone());
        }
        self
    }

    /// Lets go of the memory that reading a mapped tensor took. The tensor stays usable.
    pub fn release(&self) {
        if let Storage::Fixed(bytes, Some(file)) = &self.storage {
            file.release(bytes);
        }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match &self.storage {
            Storage::Fixed(bytes, _) => bytes.len() / self.dtype.size(),
            Storage::Strings(strings) => strings.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements' bytes; none for strings.
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Fixed(bytes, _) => bytes,
            Storage::Strings(_) => &[],
        }
    }

    pub fn strings(&self) -> Result<&[Bytes]> {
        match &self.storage {
            Storage::Strings(strings) => Ok(strings),
            Storage::Fixed(..) => Err(Error(format!("expected strings, found {}", self.dtype))),
        }
    }

    /// The elements, copied only if they are not aligned.
    pub fn values<T: Element>(&self) -> Result<Cow<'_, [T]>> {
        if self.dtype != T::DTYPE {
            return Err(Error(format!("expected {}, found {}", T::DTYPE, self.dtype)));
        }
        let bytes = self.bytes();
        Ok(bytemuck::try_cast_slice(bytes).map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Cow::Borrowed))
    }

    pub fn to_f64s(&self) -> Result<Vec<f64>> {
        with_element!(self.dtype, T => Ok(self.elements::<T>().map(Element::to_f64).collect()), Str => Err(no_number()))
    }

    pub fn to_i64s(&self) -> Result<Vec<i64>> {
        with_element!(self.dtype, T => Ok(self.elements::<T>().map(T::to_i64).collect()), Str => Err(no_number()))
    }

    fn elements<T: Element>(&self) -> impl Iterator<Item = T> {
        self.bytes().chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// The real number that every element equals, if there is one and an `f64` holds it exactly.
    pub fn splat(&self) -> Option<f64> {
        let (bytes, size) = (self.bytes(), self.dtype.size());
        let first = bytes.get(..size)?;
        if bytes[size..] != bytes[..bytes.len() - size] {
            return None;
        }
        with_element!(self.dtype, T => {
            let element: T = bytemuck::pod_read_unaligned(first);
            let number = Element::to_f64(element);
            let is_exact = <T as Element>::from_f64(number) == element
                && (!self.dtype.is_integer() || number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64);
            (is_exact || (number.is_nan() && self.dtype.is_float())).then_some(number)
        }, Str => None)
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        if element_count(shape) != Some(self.len()) {
            return Err(Error(format!("cannot reshape {:?} to {shape:?}", self.shape)));
        }
        Ok(Self { shape: shape.into(), ..self.clone() })
    }

    /// The same bytes, read as another type and shape.
    pub fn reinterpreted(&self, dtype: DType, shape: &[usize]) -> Result<Self> {
        let Storage::Fixed(bytes, _) = &self.storage else { return Err(no_number()) };
        Ok(Self { storage: self.storage.clone(), ..Self::from_bytes(dtype, shape, bytes.clone())? })
    }

    /// A run of the elements in row-major order, as a vector that shares their storage.
    pub fn flat_slice(&self, range: Range<usize>) -> Result<Self> {
        if range.start > range.end || range.end > self.len() {
            return Err(Error(format!("elements {range:?} lie outside a tensor of {}", self.len())));
        }
        let (shape, size) = (Sizes::from_slice(&[range.len()]), self.dtype.size());
        let storage = match &self.storage {
            Storage::Fixed(bytes, file) => {
                Storage::Fixed(bytes.slice(range.start * size..range.end * size), file.clone())
            }
            Storage::Strings(strings) => Storage::Strings(strings[range].into()),
        };
        Ok(Self { dtype: self.dtype, shape, storage })
    }
}

fn no_number() -> Error {
    Error("expected numbers, found strings".into())
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.bytes(), other.bytes());
        self.dtype == other.dtype
            && self.shape == other.shape
            && match (&self.storage, &other.storage) {
                (Storage::Strings(ours), Storage::Strings(theirs)) => ours == theirs,
                _ => std::ptr::eq(ours, theirs) || ours == theirs,
            }
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    /// Reads a small tensor whole but only the start of a large one, so that hashing weights does not load them.
    fn hash<H: Hasher>(&self, state: &mut H) {
        const SAMPLE_BYTES: usize = 256;
        (self.dtype, &self.shape).hash(state);
        match &self.storage {
            Storage::Fixed(bytes, _) => bytes[..bytes.len().min(SAMPLE_BYTES)].hash(state),
            Storage::Strings(strings) => strings.first().hash(state),
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        write!(f, "{}{:?} ", self.dtype, self.shape)?;
        let mut list = f.debug_list();
        with_element!(self.dtype, T => list.entries(self.elements::<T>().take(SHOWN)),
            Str => list.entries(self.strings().unwrap_or_default().iter().take(SHOWN)));
        if self.len() > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unaligned_bytes_give_the_same_values() {
        let padded: Vec<u8> = [0].into_iter().chain([1.5f32, -2.0].into_iter().flat_map(f32::to_le_bytes)).collect();
        let tensor = Tensor::from_bytes(DType::F32, &[2], Bytes::from(padded).slice(1..)).unwrap();
        assert_eq!(*tensor.values::<f32>().unwrap(), [1.5, -2.0]);
        assert_eq!(tensor, Tensor::vector(vec![1.5f32, -2.0]));
    }

    #[test]
    fn a_shape_must_match_the_data() {
        assert!(Tensor::new(&[2, 2], vec![1i32; 3]).is_err());
        assert!(Tensor::new(&[usize::MAX, 2], vec![1i32; 2]).is_err());
    }

    #[test]
    fn a_splat_is_one_exact_real_number() {
        assert_eq!(Tensor::vector(vec![3i32; 4]).splat(), Some(3.0));
        assert_eq!(Tensor::vector(vec![3i32, 3, 4]).splat(), None);
        assert_eq!(Tensor::scalar((1i64 << 60) + 1).splat(), None);
        assert_eq!(Tensor::scalar(crate::Complex32::new(1.0, 2.0)).splat(), None);
        assert_eq!(Tensor::vector(Vec::<f32>::new()).splat(), None);
    }
}
