//! Tensors and signatures, as people and scripts read them.

use litemill_tflite::schema::{SignatureDef, Tensor, TensorMap};
use litemill_tflite::view::{Tables, present};
use serde::Serialize;

/// A named way into a model.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SignatureInfo {
    /// Empty for a file without signatures, whose first subgraph stands in.
    pub key: String,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TensorInfo {
    pub name: String,
    /// Such as `float32`.
    pub dtype: String,
    /// `None` for an unknown rank, and within it for an open size.
    pub shape: Option<Vec<Option<usize>>>,
    pub quantization: Option<Grid>,
    /// The size of a constant in the file, and 0 for any other tensor.
    pub stored_bytes: u64,
}

/// `real = scale * (stored - zero_point)`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grid {
    /// The first of them.
    pub scale: f32,
    pub zero_point: i64,
    /// How many scales there are: one, or one for each channel.
    pub scales: usize,
}

impl TensorInfo {
    pub(crate) fn new(tables: &Tables, tensor: &Tensor) -> Self {
        let sizes = tensor.shape_signature.as_ref().filter(|sizes| !sizes.is_empty()).unwrap_or(&tensor.shape);
        let stored_bytes = tables.stored_bytes(tensor);
        let has_rank = tensor.has_rank || !sizes.is_empty() || stored_bytes > 0;
        let quantization = tensor.quantization.as_ref().and_then(|it| {
            let zero_point = it.zero_point.first().copied().unwrap_or(0);
            Some(Grid { scale: *it.scale.first()?, zero_point, scales: it.scale.len() })
        });
        Self {
            name: tensor.name.clone(),
            dtype: dtype(tensor),
            shape: has_rank.then(|| sizes.iter().map(|&size| usize::try_from(size).ok()).collect()),
            quantization,
            stored_bytes,
        }
    }
}

pub(crate) fn dtype(tensor: &Tensor) -> String {
    tensor.r#type.to_string().to_lowercase()
}

impl SignatureInfo {
    /// The signatures of a file.
    pub fn all(tables: &Tables) -> Vec<Self> {
        let model = tables.model;
        if let ([], [main, ..]) = (&model.signature_defs[..], &model.subgraphs[..]) {
            let infos = |list| present(list).map(|tensor| TensorInfo::new(tables, &main.tensors[tensor])).collect();
            return vec![Self { key: String::new(), inputs: infos(&main.inputs), outputs: infos(&main.outputs) }];
        }
        let signature = |signature: &SignatureDef| {
            let tensors = &model.subgraphs[signature.subgraph_index as usize].tensors;
            let info = |map: &TensorMap| TensorInfo {
                name: map.name.clone(),
                ..TensorInfo::new(tables, &tensors[map.tensor_index as usize])
            };
            Self {
                key: signature.signature_key.clone(),
                inputs: signature.inputs.iter().map(info).collect(),
                outputs: signature.outputs.iter().map(info).collect(),
            }
        };
        model.signature_defs.iter().map(signature).collect()
    }
}
