//! The form that TFRT runs TensorFlow's kernels in: `tfrt_fallback_async` operators on untyped tensors.
//!
//! Every function takes a chain first and gives one back first. An operator with an effect waits for a chain and gives
//! the next, and one function creates every kernel, which the operators name by its key.

mod lower;
mod restore;
mod verify;

use litemill_ir::Type;
use litemill_mlir::{TFRT_CHAIN, TFRT_TENSOR};
pub use lower::lower;
pub use restore::restore;
pub use verify::verify;

/// The function that creates the kernels.
const INIT: &str = "_tfrt_fallback_init";
/// The attribute that keeps the types that a function's arguments had, since a `tf_tensor` says nothing of its contents.
const ARGUMENT_TYPES: &str = "tf.argument_types";
/// The same for the tensors that an operator gives.
const RESULT_TYPES: &str = "tf.result_types";

const CREATE: &str = "tfrt_fallback_async.createop";
const EXECUTE: &str = "tfrt_fallback_async.executeop";
const CONSTANT: &str = "tfrt_fallback_async.const_dense_tensor";
const PREDICATE: &str = "tfrt_fallback_async.predicate";
const ALLOCATOR: &str = "!tfrt_fallback.tf_allocator";

fn chain() -> Type {
    Type::opaque(TFRT_CHAIN)
}

fn tensor() -> Type {
    Type::opaque(TFRT_TENSOR)
}
