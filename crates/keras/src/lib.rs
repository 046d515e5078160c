//! Reads Keras 2 and Keras 3 files, and builds their layers from core operators. No code in a file is ever run.
//!
//! A layer's settings decide which weights it has, and its input's shape decides what it builds, so a model goes
//! straight to core operators with no foreign form between.

mod call;
mod container;
mod data;
mod hdf5;
mod layer;
mod layers;
mod network;
mod operations;
mod table;
mod weights;

use litemill_ir::{Attrs, Builder, Graph, Result, Value, Values};
use litemill_source::{Selection, Source};

pub use container::Checksum;

/// Builds the TensorFlow operator of this name, with these attributes, operands and number of results. Keras defines
/// some layers by TensorFlow's operators, and old files hold them as they are.
pub type TensorFlowOp = fn(&mut Builder, &str, Attrs, &[Value], usize) -> Result<Values>;

/// A model that has been read.
pub struct Model {
    pub graph: Graph,
    /// This must be verified before the result of a conversion is trusted.
    pub checksum: Checksum,
}

/// Reads a `.keras` file or folder, or an `.h5` file. Its one signature has the model's inputs and outputs in order.
pub fn read(source: &Source, selection: &Selection, tensorflow_op: TensorFlowOp) -> Result<Model> {
    let container = container::Container::open(source)?;
    let mut model = layer::Layer::parse(&container.config)?;
    litemill_ir::limits::check_nodes(model.call_count())?;
    table::check_known(&model)?;
    weights::bind(&mut model, &container.weights)?;
    let env = call::Env { container: &container, tensorflow_op };
    let graph = network::build(&env, &model, selection)?;
    Ok(Model { graph, checksum: container.checksum })
}
