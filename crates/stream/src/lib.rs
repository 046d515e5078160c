//! Writes a file that is laid out but not yet computed. Its constants pass through a few rows at a time, on several
//! threads, so that memory follows the largest tensor that is transformed and not the model.

mod payload;

use std::fs::File;
use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use litemill_ir::{Error, Graph, Result};
use payload::CHUNK_BYTES;
pub use payload::{Payload, chunks};

/// A payload below this size costs less to copy than to write on its own.
const SMALL_BYTES: u64 = 16 << 10;
/// Constants above this size are computed one at a time, so that more threads do not take more memory.
const LARGE_BYTES: u64 = 64 << 20;
/// More threads would only wait for the file, each holding a tensor.
const MAX_THREADS: usize = 4;

/// A file as payloads that follow each other.
pub struct Stream<'g> {
    graph: &'g Graph,
    payloads: Vec<Payload>,
    /// Where each payload starts, and then where the last one ends.
    offsets: Vec<u64>,
}

impl<'g> Stream<'g> {
    /// The `payloads` that are not ready are constants of `graph`.
    pub fn new(graph: &'g Graph, payloads: Vec<Payload>) -> Self {
        let mut offsets = vec![0];
        payloads.iter().for_each(|payload| offsets.push(offsets[offsets.len() - 1] + payload.size()));
        Self { graph, payloads, offsets }
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.offsets[self.payloads.len()]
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
        failure.into_inner().expect("nothing panics while holding it").map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Runs of small payloads, and each larger one on its own.
    fn batches(&self) -> Vec<Range<usize>> {
        let is_small = |index: usize| self.payloads[index].size() < SMALL_BYTES;
        let mut batches: Vec<Range<usize>> = Vec::new();
        for index in 0..self.payloads.len() {
            let has_room = |batch: &Range<usize>| self.offsets[index] - self.offsets[batch.start] < CHUNK_BYTES as u64;
            match batches.last_mut() {
                Some(batch) if is_small(batch.start) && is_small(index) && has_room(batch) => batch.end += 1,
                _ => batches.push(index..index + 1),
            }
        }
        batches
    }

    fn write_batch(&self, batch: Range<usize>, sink: &Sink<impl Write + Seek>) -> Result<()> {
        let (mut offset, mut gathered) = (self.offsets[batch.start], Vec::new());
        for payload in &self.payloads[batch] {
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
        if gathered.is_empty() { Ok(()) } else { sink.write_at(offset, &gathered) }
    }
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
