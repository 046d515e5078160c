//! The types, elements and grids of a file's tensors.

use litemill_ir::quant::{Granularity, Quantization, Storage};
use litemill_ir::tensor::{Bytes, element_count};
use litemill_ir::{DType, Error, Result, Shape, Tensor, Type, bail, ensure};

use super::{Importer, damaged, entry, sparse};
use crate::schema::{self, QuantizationDetails, SubGraph, TensorType as T};

/// The runtime refuses more axes long before this.
const MAX_RANK: usize = 64;

/// The type that holds an element. An int4 takes a byte.
pub(crate) fn dtype(stored: T) -> Result<DType> {
    Ok(match stored {
        T::BOOL => DType::Bool,
        T::INT4 | T::INT8 => DType::I8,
        T::INT16 => DType::I16,
        T::INT32 => DType::I32,
        T::INT64 => DType::I64,
        T::UINT8 => DType::U8,
        T::UINT16 => DType::U16,
        T::UINT32 => DType::U32,
        T::UINT64 => DType::U64,
        T::FLOAT16 => DType::F16,
        T::BFLOAT16 => DType::BF16,
        T::FLOAT32 => DType::F32,
        T::FLOAT64 => DType::F64,
        T::COMPLEX64 => DType::C64,
        T::COMPLEX128 => DType::C128,
        T::STRING => DType::Str,
        other => bail!("litemill has no tensors of {other}"),
    })
}

/// Old files give ranges to float tensors too, and empty lists to the others; the runtime ignores both.
pub(super) fn is_quantized(tensor: &schema::Tensor) -> bool {
    let has_grid =
        |it: &schema::QuantizationParameters| !it.scale.is_empty() || it.details != QuantizationDetails::None;
    tensor.quantization.as_ref().is_some_and(has_grid) && dtype(tensor.r#type).ok().is_none_or(DType::is_integer)
}

pub(super) fn sizes(tensor: &schema::Tensor) -> Result<Vec<usize>> {
    let sizes = tensor.shape.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<Vec<_>>>();
    let sizes = sizes.filter(|sizes| sizes.len() <= MAX_RANK && element_count(sizes).is_some());
    sizes.ok_or_else(|| damaged(format!("the tensor `{}` has an impossible shape", tensor.name)))
}

impl Importer<'_> {
    pub(super) fn buffer(&self, index: u32) -> Result<Bytes> {
        Ok(self.file.bytes().slice(self.model.buffer_range(index)?))
    }

    pub(super) fn has_data(&self, tensor: &schema::Tensor) -> Result<bool> {
        ensure!(tensor.external_buffer == 0, "the tensor `{}` lies in another file, which is not read", tensor.name);
        Ok(!tensor.is_variable && !self.model.buffer_range(tensor.buffer)?.is_empty())
    }

    pub(super) fn declared_type(&self, tensor: &schema::Tensor) -> Result<Type> {
        let signature = tensor.shape_signature.as_ref().filter(|sizes| sizes.len() == tensor.shape.len());
        let sizes = signature.unwrap_or(&tensor.shape);
        ensure!(sizes.len() <= MAX_RANK, "the tensor `{}` has more than {MAX_RANK} axes", tensor.name);
        let shape = match sizes.is_empty() && self.marks_ranks && !tensor.has_rank {
            true => Shape::Unranked,
            false => sizes.iter().map(|&size| usize::try_from(size).ok()).collect(),
        };
        Ok(match tensor.r#type {
            T::RESOURCE => Type::opaque("!tfl.resource"),
            T::VARIANT => Type::opaque("!tfl.variant"),
            stored => Type::tensor(dtype(stored)?, shape),
        })
    }

    /// The elements of a constant, with none left out or packed.
    pub(super) fn elements(&self, tensor: &schema::Tensor) -> Result<Tensor> {
        let (bytes, sizes, dtype) = (self.buffer(tensor.buffer)?, sizes(tensor)?, dtype(tensor.r#type)?);
        let (count, short) = (sizes.iter().product::<usize>(), || too_short(tensor));
        if dtype == DType::Str {
            return Ok(Tensor::from_strings(&sizes, strings(&bytes, count).ok_or_else(short)?)?);
        }
        let stored = match tensor.r#type {
            T::INT4 => {
                Tensor::vector(bytes.iter().flat_map(|&pair| [(pair << 4) as i8 >> 4, pair as i8 >> 4]).collect())
            }
            _ => {
                let length = bytes.len() / dtype.size();
                Tensor::from_bytes(dtype, &[length], bytes.slice(..length * dtype.size()))?.mapped_from(self.file)
            }
        };
        match &tensor.sparsity {
            Some(sparsity) => sparse::densify(&stored, &sizes, sparsity),
            None => Ok(stored.flat_slice(0..count).map_err(|_| short())?.reshaped(&sizes)?),
        }
    }

    /// The bytes of a constant as they are, once they are known to be enough.
    pub(super) fn stored_bytes(&self, tensor: &schema::Tensor) -> Result<Tensor> {
        let (bytes, count) = (self.buffer(tensor.buffer)?, sizes(tensor)?.iter().product::<usize>());
        let needed = match (tensor.r#type, dtype(tensor.r#type)) {
            (T::INT4 | T::UINT4, _) => count.div_ceil(2),
            (T::STRING, _) | (_, Err(_)) => 0,
            (_, Ok(dtype)) => count.saturating_mul(dtype.size()),
        };
        if tensor.sparsity.is_none() && bytes.len() < needed {
            return Err(too_short(tensor));
        }
        Ok(Tensor::from_bytes(DType::U8, &[bytes.len()], bytes)?.mapped_from(self.file))
    }

    /// What the elements of `tensor` stand for, if it is quantized.
    pub(super) fn grid(&self, subgraph: &SubGraph, tensor: &schema::Tensor) -> Result<Option<Quantization>> {
        let Some(parameters) = tensor.quantization.as_ref().filter(|_| is_quantized(tensor)) else { return Ok(None) };
        let storage = if tensor.r#type == T::INT4 { Some(Storage::Int4) } else { Storage::of(dtype(tensor.r#type)?) };
        let Some(storage) = storage else { bail!("{} can't hold quantized numbers", tensor.r#type) };
        let listed = |index: i32| self.elements(entry(&subgraph.tensors, index, "tensor")?);
        let (granularity, scales, mut zero_points): (_, Vec<f32>, Vec<i64>) = match &parameters.details {
            QuantizationDetails::None => {
                let granularity = match (parameters.scale.len(), tensor.shape.len()) {
                    (1, _) => Granularity::Tensor,
                    // An old converter gave a bias the axis of its filter.
                    (_, 1) => Granularity::Axis(0),
                    _ => Granularity::Axis(parameters.quantized_dimension as usize),
                };
                (granularity, parameters.scale.clone(), parameters.zero_point.clone())
            }
            QuantizationDetails::Blockwise(blocks) => {
                let scales = listed(blocks.scales)?.to_f64s()?.into_iter().map(|scale| scale as f32).collect();
                let zero_points =
                    if blocks.zero_points < 0 { Vec::new() } else { listed(blocks.zero_points)?.to_i64s()? };
                (Granularity::Blocks(blocks.block_size as usize), scales, zero_points)
            }
            _ => bail!("the tensor `{}` has a kind of quantization that litemill can't evaluate", tensor.name),
        };
        if zero_points.iter().all(|&point| point == 0) {
            zero_points = vec![0];
        }
        Ok(Some(Quantization { storage, granularity, scales: scales.into(), zero_points: zero_points.into() }))
    }
}

fn too_short(tensor: &schema::Tensor) -> Error {
    damaged(format!("the tensor `{}` has too few bytes for its shape {:?}", tensor.name, tensor.shape))
}

/// The buffer holds the count, then where each string starts and the last one ends, then their bytes.
fn strings(buffer: &Bytes, count: usize) -> Option<Vec<Bytes>> {
    let number = |at: usize| Some(u32::from_le_bytes(*buffer.as_chunks().0.get(at)?) as usize);
    let string = |at: usize| {
        let range = number(at + 1)?..number(at + 2)?;
        buffer.get(range.clone()).map(|_| buffer.slice(range))
    };
    (0..count).map(string).collect()
}
