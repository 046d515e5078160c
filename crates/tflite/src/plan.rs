//! A file that is laid out but not yet written. Its constants are computed as they stream out.

use std::collections::BTreeMap;

use litemill_ir::tensor::Bytes;
use litemill_ir::{DType, Graph, Result, Tensor};
use litemill_stream::{Payload, Stream};

use crate::layout::{Layout, OUTSIDE, PREFIX};
use crate::schema::Model;
use crate::table::Runtime;
use crate::view::Tables;

/// A .tflite file, ready to be written.
pub struct Plan<'g> {
    model: Model,
    /// What each buffer holds.
    payloads: Vec<Payload>,
    stream: Stream<'g>,
    operator_counts: BTreeMap<String, usize>,
    runtime: Runtime,
}

impl<'g> Plan<'g> {
    /// `attached` follows the model in the file.
    pub(crate) fn new(
        graph: &'g Graph,
        mut model: Model,
        mut payloads: Vec<Payload>,
        attached: Bytes,
        runtime: Runtime,
    ) -> Result<Self> {
        let mut uses = vec![0; model.operator_codes.len()];
        for operator in model.subgraphs.iter().flat_map(|subgraph| &subgraph.operators) {
            uses[operator.opcode_index as usize] += 1;
        }
        let names =
            model.operator_codes.iter().map(|code| code.custom_code.clone().unwrap_or(code.builtin_code.to_string()));
        let operator_counts = names.zip(uses).collect();

        let layout = Layout::new(&mut model, payloads.iter().map(Payload::size).collect());
        if layout.is_outside {
            payloads.push(Payload::bytes(OUTSIDE.to_vec()));
        }
        let mut end = layout.tables.len() as u64;
        let mut parts = vec![Payload::bytes(layout.tables)];
        for (payload, start) in payloads.iter().zip(layout.starts) {
            let mut prefix = vec![0; (start - end) as usize - PREFIX];
            prefix.extend((payload.size() as u32).to_le_bytes());
            parts.extend([Payload::bytes(prefix), payload.clone()]);
            end = start + payload.size();
        }
        parts.push(Payload::bytes(vec![0; (layout.size - end) as usize]));
        parts.push(Payload::Ready(Tensor::from_bytes(DType::U8, &[attached.len()], attached)?));
        Ok(Self { model, payloads, stream: Stream::new(graph, parts), operator_counts, runtime })
    }

    /// The file's bytes.
    pub fn stream(&self) -> &Stream<'g> {
        &self.stream
    }

    /// The file's tables, which take no constant to be computed.
    pub fn tables(&self) -> Tables<'_> {
        let buffers = self.payloads.iter().map(|payload| match payload {
            Payload::Ready(tensor) => (payload.size(), Some(tensor.bytes())),
            _ => (payload.size(), None),
        });
        let buffers = [(0, None)].into_iter().chain(buffers).collect();
        Tables { model: &self.model, file_bytes: self.stream.size(), buffers, states_ranks: true }
    }

    /// How often each operator occurs, by builtin name or custom code.
    pub fn operator_counts(&self) -> &BTreeMap<String, usize> {
        &self.operator_counts
    }

    /// The oldest release that has every operator version in the file.
    pub fn min_runtime_version(&self) -> Runtime {
        self.runtime
    }
}
