//! The LiteRT target: brings a graph within the runtime's limits, and writes it as a .tflite file.
//!
//! [`legalise()`] rewrites core operators into those that [`table`] has kernels for. [`export`] then picks a builtin for
//! each and lays the file out as a [`Plan`], which computes the large constants while it writes them.
//! [`import`] reads such a file back.

mod carried;
mod dialect;
mod export;
mod import;
mod layout;
pub mod legalise;
pub mod lifetimes;
mod plan;
pub mod schema;
pub mod table;
pub mod target;
pub mod view;

pub use carried::{carried_operators, is_imported};
pub use dialect::mixed::{is_mixed, lower_in_place};
pub use dialect::{Transcript, from_dialect, has_dialect};
pub use export::integer::{has_hybrid_kernel, integer_kernel};
pub use export::{export, export_for};
pub use import::{Purpose, import, signature_grids, to_dialect};
pub use legalise::{Options, legalise, legalise_for};
pub use plan::Plan;
