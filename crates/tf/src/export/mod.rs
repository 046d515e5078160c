//! Writes a graph for TensorFlow itself: as a frozen `GraphDef`, or as a SavedModel.
//!
//! [`raise()`] turns core operators into `tf` ones. It leaves constants, which are computed as they are written, and
//! branches and loops, whose regions the writer makes functions of.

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
    operators: BTreeMap<String, usize>,
}

impl<'g> Plan<'g> {
    fn new(writer: writer::Writer<'g>, message: wire::Message) -> Result<Self> {
        if message.len() > MAX_BYTES {
            let error =
                Error::new(format!("the graph takes {} bytes, and TensorFlow reads 2 GiB at most", message.len()));
            return Err(error.help("store the weights smaller with `--quantize`, or cut the graph with `--outputs`"));
        }
        Ok(Self { graph: writer.g, message, operators: writer.operators })
    }

    /// The file's size in bytes.
    pub fn size(&self) -> u64 {
        self.message.len()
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
