//! Writes a graph for TensorFlow itself: as a frozen `GraphDef`, or as a SavedModel.
//!
//! [`raise()`] turns core operators into `tf` ones. It leaves constants, which are computed as they are written, and
//! branches and loops, whose regions the writer makes functions of.

mod checkpoint;
mod functions;
mod gpu_fusion;
mod graph_def;
mod names;
mod raise;
mod saved_model;
mod wire;
mod writer;

use std::collections::BTreeMap;
use std::io::Write;

pub use checkpoint::KEY_PREFIX;
pub use gpu_fusion::{fusable_batch_norms, fuse_for_gpu};
pub use graph_def::graph_def;
use litemill_ir::{Error, Graph, Result};
pub use raise::{has_hybrid_kernel, integer_kernel, raise};
pub use saved_model::saved_model;

/// Protocol buffers can't be read beyond this size.
const MAX_BYTES: u64 = i32::MAX as u64;

/// A file that is ready to be written. Its large constants have not been computed yet.
pub struct Plan<'g> {
    graph: &'g Graph,
    message: wire::Message,
    weights: Vec<checkpoint::Weight>,
    operators: BTreeMap<String, usize>,
}

impl<'g> Plan<'g> {
    fn new(writer: writer::Writer<'g>, message: wire::Message) -> Self {
        Self { graph: writer.g, message, weights: writer.weights, operators: writer.operators }
    }

    /// Refuses a graph that is too large, with the `way_out`.
    fn checked(self, way_out: &str) -> Result<Self> {
        let size = self.message.len();
        let error = || Error::new(format!("the graph takes {size} bytes, and TensorFlow reads 2 GiB at most"));
        if size > MAX_BYTES { Err(error().help(way_out)) } else { Ok(self) }
    }

    /// The size in bytes of the file and of the checkpoint's data.
    pub fn size(&self) -> u64 {
        self.message.len() + checkpoint::size(self.graph, &self.weights)
    }

    /// Whether the file needs a checkpoint beside it.
    pub fn has_checkpoint(&self) -> bool {
        !self.weights.is_empty()
    }

    /// Writes the checkpoint's one shard into `data`, and gives its index.
    pub fn write_checkpoint(&self, data: impl Write, progress: impl Fn(u64)) -> Result<Vec<u8>> {
        checkpoint::write(self.graph, &self.weights, data, |done| progress(self.message.len() + done))
    }

    /// How often each of TensorFlow's operators occurs, but for constants, inputs and outputs.
    pub fn operator_counts(&self) -> &BTreeMap<String, usize> {
        &self.operators
    }

    /// Writes the file, holding one large constant at a time. `progress` hears how many bytes are done.
    pub fn write(&self, out: impl Write, progress: impl Fn(u64)) -> Result<()> {
        self.message.write(self.graph, out, progress)
    }
}
