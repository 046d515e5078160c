//! What each runtime accepts of a file that LiteRT's own kernels can run.

mod arena;
mod cpu;
mod gpu;
pub mod micro;

pub use arena::arena_bytes;
use rustc_hash::FxHashSet;

use crate::schema::{BuiltinOperator as B, Tensor, TensorType};
use crate::view::{Call, Tables, present};

/// Where a model is to run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    /// LiteRT with its default delegate, XNNPACK.
    #[default]
    Cpu,
    /// LiteRT with the GPU delegate.
    Gpu,
    /// TFLite Micro.
    Micro,
}

/// An operator that a target does not take.
pub struct Miss<'t> {
    pub call: Call<'t>,
    pub subgraph: usize,
    pub position: usize,
    /// Completes a sentence that starts with [`Target::runtime`].
    pub reason: String,
}

impl Target {
    /// What runs the operators that it takes.
    pub fn runtime(self) -> &'static str {
        self.table().runtime
    }

    pub fn needs_fixed_shapes(self) -> bool {
        self.table().needs_fixed_shapes
    }

    /// The operators that it does not take. A delegate leaves them to LiteRT's kernels; Micro has no others.
    pub fn misses<'t>(self, tables: &'t Tables) -> Vec<Miss<'t>> {
        let (table, mut misses) = (self.table(), Vec::new());
        for (subgraph, graph) in tables.model.subgraphs.iter().enumerate() {
            let mut unpacked = FxHashSet::default();
            for (position, call) in tables.calls(graph).enumerate() {
                if table.unpacks_weights && call.unpacks_weights() {
                    unpacked.extend(present(&call.operator.outputs));
                } else if let Some(reason) = table.objection(Site { call, unpacked: &unpacked }) {
                    misses.push(Miss { call, subgraph, position, reason });
                }
            }
        }
        misses
    }

    /// Whether it keeps weights narrow for float kernels, and widens them as it prepares or runs.
    pub fn widens_weights(self) -> bool {
        self.table().unpacks_weights
    }

    /// Whether an integer kernel that LiteRT has is there too. A delegate has LiteRT behind it.
    pub(crate) fn has_integer_kernel(self, builtin: B, dtype: TensorType) -> bool {
        self != Self::Micro || self.takes(builtin, dtype)
    }

    /// Whether it lists `builtin` for data of this type.
    pub(crate) fn takes(self, builtin: B, dtype: TensorType) -> bool {
        self.table().row(builtin).is_some_and(|row| row.types.is_empty() || row.types.contains(&dtype))
    }

    fn table(self) -> &'static Table {
        match self {
            Self::Cpu => &cpu::TABLE,
            Self::Gpu => &gpu::TABLE,
            Self::Micro => &micro::TABLE,
        }
    }
}

struct Table {
    runtime: &'static str,
    needs_fixed_shapes: bool,
    max_rank: usize,
    /// Whether it widens stored weights once, and then takes them for constants.
    unpacks_weights: bool,
    /// What holds for every operator that has a row.
    limits: &'static [Limit],
    rows: &'static [Row],
}

/// Builtins that a runtime has, and on which terms.
struct Row {
    builtins: &'static [B],
    /// Those of the operator's [data](Site::data), or none for any.
    types: &'static [TensorType],
    max_rank: usize,
    /// The operands that must not be computed.
    constants: &'static [usize],
    limits: &'static [Limit],
}

/// What an operator must be like, and what to say of the runtime if it is not.
type Limit = (fn(Site) -> bool, &'static str);

const fn row(builtins: &'static [B], types: &'static [TensorType]) -> Row {
    Row { builtins, types, max_rank: usize::MAX, constants: &[], limits: &[] }
}

impl Row {
    const fn rank(self, max_rank: usize) -> Self {
        Self { max_rank, ..self }
    }

    const fn constants(self, constants: &'static [usize]) -> Self {
        Self { constants, ..self }
    }

    const fn only(self, limits: &'static [Limit]) -> Self {
        Self { limits, ..self }
    }
}

impl Table {
    fn row(&self, builtin: B) -> Option<&Row> {
        self.rows.iter().find(|row| row.builtins.contains(&builtin))
    }

    fn objection(&self, site: Site) -> Option<String> {
        let call = site.call;
        let Some(row) = self.row(call.builtin()) else { return Some("has no such operator".into()) };
        if let Some(data) = site.data().filter(|data| !row.types.is_empty() && !row.types.contains(&data.r#type)) {
            return Some(format!("does not have it for {}", data.r#type.to_string().to_lowercase()));
        }
        if self.needs_fixed_shapes && call.tensors().any(Tensor::has_open_size) {
            return Some("needs fixed shapes".into());
        }
        let max_rank = row.max_rank.min(self.max_rank);
        if call.tensors().any(|tensor| tensor.shape.len() > max_rank) {
            return Some(format!("has it only up to rank {max_rank}"));
        }
        if let Some(slot) = row.constants.iter().find(|&&slot| call.input(slot).is_some() && !site.is_constant(slot)) {
            return Some(format!("needs its operand {slot} to be a constant"));
        }
        row.limits.iter().chain(self.limits).find(|(holds, _)| !holds(site)).map(|&(_, reason)| reason.into())
    }
}

/// An operator that is being judged.
#[derive(Clone, Copy)]
struct Site<'t> {
    call: Call<'t>,
    /// The tensors that are as good as constants.
    unpacked: &'t FxHashSet<usize>,
}

impl<'t> Site<'t> {
    /// The tensor whose type picks the kernel.
    fn data(self) -> Option<&'t Tensor> {
        self.call.input(match self.call.builtin() {
            B::SPLIT | B::SELECT | B::SELECT_V2 | B::FILL | B::EMBEDDING_LOOKUP | B::ASSIGN_VARIABLE => 1,
            B::TRANSPOSE_CONV | B::ONE_HOT => 2,
            B::READ_VARIABLE => return self.call.outputs().next(),
            _ => 0,
        })
    }

    fn is_constant(self, slot: usize) -> bool {
        let is_unpacked = || self.unpacked.contains(&(self.call.operator.inputs[slot] as usize));
        self.call.input(slot).is_some_and(|input| self.call.is_constant(input) || is_unpacked())
    }

    fn shape(self, slot: usize) -> &'t [i32] {
        self.call.input(slot).map_or(&[], |input| &input.shape)
    }

    fn is(self, slot: usize, dtype: TensorType) -> bool {
        self.call.input(slot).is_some_and(|input| input.r#type == dtype)
    }

    fn gives(self, types: &[TensorType]) -> bool {
        self.call.outputs().all(|output| types.contains(&output.r#type))
    }
}
