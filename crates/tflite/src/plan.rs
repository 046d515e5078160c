//! A file that is laid out but not yet written. Its constants are computed as they stream out.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use litemill_ir::tensor::Bytes;
use litemill_ir::{Error, Graph, Result, Tensor};

use crate::export::Payload;
use crate::layout::{Layout, OUTSIDE, PREFIX};
use crate::schema::Model;
use crate::table::Runtime;
use crate::view::Tables;

/// Mapped weights pass through in pieces of this size, and smaller buffers are gathered up to it.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;
/// A buffer below this size costs less to copy than to write on its own.
const SMALL_BYTES: u64 = 16 << 10;
/// Constants above this size are computed one at a time, so that more threads do not take more memory.
const LARGE_BYTES: u64 = 64 << 20;
/// More threads would only wait for the file, each holding a tensor.
const MAX_THREADS: usize = 4;

/// A .tflite file, ready to be written.
pub struct Plan<'g> {
    graph: &'g Graph,
    model: Model,
    layout: Layout,
    payloads: Vec<Payload>,
    /// What follows the model.
    attached: Bytes,
    operator_counts: BTreeMap<String, usize>,
    runtime: Runtime,
}

impl<'g> Plan<'g> {
    pub(crate) fn new(
        graph: &'g Graph,
        mut model: Model,
        mut payloads: Vec<Payload>,
        attached: Bytes,
        runtime: Runtime,
    ) -> Self {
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
        Self { graph, model, layout, payloads, attached, operator_counts, runtime }
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.layout.size + self.attached.len() as u64
    }

    /// The file's tables, which take no constant to be computed.
    pub fn tables(&self) -> Tables<'_> {
        let buffers = self.payloads.iter().map(|payload| match payload {
            Payload::Ready(tensor) => (payload.size(), Some(tensor.bytes())),
            _ => (payload.size(), None),
        });
        let buffers = [(0, None)].into_iter().chain(buffers).collect();
        Tables { model: &self.model, file_bytes: self.size(), buffers, states_ranks: true }
    }

    /// How often each operator occurs, by builtin name or custom code.
    pub fn operator_counts(&self) -> &BTreeMap<String, usize> {
        &self.operator_counts
    }

    /// The oldest release that has every operator version in the file.
    pub fn min_runtime_version(&self) -> Runtime {
        self.runtime
    }

    /// Writes into the empty `file`. `progress` hears how many bytes are done, and of how many.
    pub fn write_to_file(&self, file: &File, progress: impl Fn(u64, u64) + Sync) -> Result<()> {
        // With its blocks set aside at once, a file takes writes faster. If that fails, so will they, or it is no loss.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, self.size());
        self.write(file, &progress)
    }

    /// Writes over `zeros`, which are as many as the file has bytes.
    pub fn write_to_slice(&self, zeros: &mut [u8]) -> Result<()> {
        self.write(Cursor::new(zeros), &|_, _| {})
    }

    /// The whole file in memory.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let size = usize::try_from(self.size()).ok().filter(|&size| bytes.try_reserve_exact(size).is_ok());
        size.ok_or_else(|| Error::new(format!("there is no memory for a model of {} bytes", self.size())))?;
        self.write(Cursor::new(&mut bytes), &|_, _| {})?;
        Ok(bytes)
    }

    fn write(&self, destination: impl Write + Seek + Send, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<()> {
        let sink = Sink { state: Mutex::new((destination, 0)), total: self.size(), progress };
        sink.write_at(0, &self.layout.tables)?;

        // Threads take the batches in order, so that the file grows nearly from front to back.
        let (batches, next, one_large) = (self.batches(), AtomicUsize::new(0), Mutex::new(()));
        let failure = Mutex::new(None);
        let work = || {
            while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let _turn = (self.payloads[batch.start].size() > LARGE_BYTES).then(|| one_large.lock());
                if let Err(error) = self.write_batch(batch.clone(), &sink) {
                    next.store(batches.len(), Ordering::Relaxed);
                    let mut failure = failure.lock().expect("nothing panics while holding it");
                    if failure.as_ref().is_none_or(|&(first, _)| batch.start < first) {
                        *failure = Some((batch.start, error));
                    }
                }
            }
        };
        let is_computed = |payload: &&Payload| !matches!(payload, Payload::Ready(_));
        let is_worth_a_thread = |payload: &&Payload| is_computed(payload) && payload.size() >= SMALL_BYTES;
        let computed = self.payloads.iter().filter(is_worth_a_thread).count();
        std::thread::scope(|scope| {
            // Copying alone gains nothing from more threads, since a file takes one write at a time.
            if computed > 2 {
                (1..rayon::current_num_threads().min(computed).min(MAX_THREADS)).for_each(|_| drop(scope.spawn(work)));
            }
            work();
        });
        if let Some((_, error)) = failure.into_inner().expect("nothing panics while holding it") {
            return Err(error);
        }

        let end = self.end_of(self.payloads.len());
        sink.write_at(end, &vec![0; (self.layout.size - end) as usize])?;
        sink.write_at(self.layout.size, &self.attached)
    }

    /// Runs of small buffers, and each larger one on its own.
    fn batches(&self) -> Vec<Range<usize>> {
        let is_small = |index: usize| self.payloads[index].size() < SMALL_BYTES;
        let mut batches: Vec<Range<usize>> = Vec::new();
        for index in 0..self.payloads.len() {
            let has_room = |batch: &Range<usize>| self.end_of(index) - self.end_of(batch.start) < CHUNK_BYTES as u64;
            match batches.last_mut() {
                Some(batch) if is_small(batch.start) && is_small(index) && has_room(batch) => batch.end += 1,
                _ => batches.push(index..index + 1),
            }
        }
        batches
    }

    /// Where the first `count` buffers end.
    fn end_of(&self, count: usize) -> u64 {
        let end = |last: usize| self.layout.starts[last] + self.payloads[last].size();
        count.checked_sub(1).map_or(self.layout.tables.len() as u64, end)
    }

    fn write_batch(&self, batch: Range<usize>, sink: &Sink<impl Write + Seek>) -> Result<()> {
        let (start, mut gathered) = (self.end_of(batch.start), Vec::new());
        for index in batch {
            let payload = &self.payloads[index];
            let mut offset = self.layout.starts[index];
            gathered.resize((offset - start) as usize - PREFIX, 0);
            gathered.extend((payload.size() as u32).to_le_bytes());
            payload.stream(self.graph, |part| {
                if payload.size() < SMALL_BYTES {
                    gathered.extend(part.bytes());
                    return Ok(());
                }
                for chunk in chunks(part) {
                    sink.write_at(offset, chunk.bytes())?;
                    offset += chunk.bytes().len() as u64;
                    chunk.release();
                }
                Ok(())
            })?;
        }
        sink.write_at(start, &gathered)
    }
}

/// The elements of `tensor`, [`CHUNK_BYTES`] at a time.
pub(crate) fn chunks(tensor: &Tensor) -> impl Iterator<Item = Tensor> {
    let step = CHUNK_BYTES / tensor.dtype().size();
    (0..tensor.len())
        .step_by(step)
        .filter_map(move |start| tensor.flat_slice(start..tensor.len().min(start + step)).ok())
}

struct Sink<'a, W> {
    /// The destination, and how many bytes it has been given.
    state: Mutex<(W, u64)>,
    total: u64,
    progress: &'a (dyn Fn(u64, u64) + Sync),
}

impl<W: Write + Seek> Sink<'_, W> {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (destination, done) = &mut *self.state.lock().map_err(|_| Error::new("the progress callback panicked"))?;
        let written: io::Result<()> =
            destination.seek(SeekFrom::Start(offset)).and_then(|_| destination.write_all(bytes));
        written.map_err(|error| Error::new(format!("cannot write the model: {error}")))?;
        *done += bytes.len() as u64;
        (self.progress)(*done, self.total);
        Ok(())
    }
}
