//! Writes a file that is laid out but not yet computed. Its constants pass through a few rows at a time, on several
//! threads, so that memory follows the largest tensor that is transformed and not the model.

mod payload;

use std::fs::File;
use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use litemill_ir::{Error, Graph, Result};
use payload::CHUNK_BYTES;
pub use payload::{Payload, chunks};

/// Fewer bytes cost less to gather than to write on their own.
const LEAST_WRITTEN_BYTES: usize = CHUNK_BYTES / 2;
/// Constants above this size are computed one at a time, so that more threads do not take more memory.
const LARGE_BYTES: u64 = 64 << 20;
/// More threads would only wait for the file, each holding a tensor.
const MAX_THREADS: usize = 4;
/// A thread takes as long to start as this many bytes take to write.
const THREAD_BYTES: u64 = 1 << 20;

/// Writes bytes at an offset, from any thread.
type Put<'a> = &'a (dyn Fn(u64, &[u8]) -> io::Result<()> + Sync);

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
        let payloads: Vec<_> = payloads.into_iter().flat_map(Payload::divided).collect();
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
        // Threads that take turns in the kernel need not be woken.
        #[cfg(unix)]
        let put = |offset, bytes: &[u8]| std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
        #[cfg(not(unix))]
        let put = in_turns(file);
        self.write(&put, &progress)
    }

    /// Writes over `zeros`, which are as many as the file has bytes.
    pub fn write_to_slice(&self, zeros: &mut [u8]) -> Result<()> {
        self.write(&in_turns(Cursor::new(zeros)), &|_, _| {})
    }

    /// The whole file in memory.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let size = usize::try_from(self.size()).ok().filter(|&size| bytes.try_reserve_exact(size).is_ok());
        size.ok_or_else(|| Error::new(format!("there is no memory for a model of {} bytes", self.size())))?;
        self.write(&in_turns(Cursor::new(&mut bytes)), &|_, _| {})?;
        Ok(bytes)
    }

    fn write(&self, put: Put, progress: &(dyn Fn(u64, u64) + Sync)) -> Result<()> {
        let sink = Sink { put, done: AtomicU64::new(0), total: self.size(), progress };

        // Threads take the batches in order, so that the file grows nearly from front to back.
        let (batches, next, one_large) = (self.batches(), AtomicUsize::new(0), Mutex::new(()));
        let failure = Mutex::new(None);
        let work = || {
            let mut gathered = Vec::new();
            while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let _turn = (self.payloads[batch.start].size() > LARGE_BYTES).then(|| one_large.lock());
                if let Err(error) = self.write_batch(batch.clone(), &sink, &mut gathered) {
                    next.store(batches.len(), Ordering::Relaxed);
                    let mut failure = failure.lock().expect("nothing panics while holding it");
                    if failure.as_ref().is_none_or(|&(first, _)| batch.start < first) {
                        *failure = Some((batch.start, error));
                    }
                }
            }
        };
        let worthwhile = ((self.size() / THREAD_BYTES) as usize).min(MAX_THREADS);
        std::thread::scope(|scope| {
            if worthwhile > 1 {
                (1..rayon::current_num_threads().min(worthwhile)).for_each(|_| drop(scope.spawn(work)));
            }
            work();
        });
        failure.into_inner().expect("nothing panics while holding it").map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Runs of small payloads, and each larger one on its own.
    fn batches(&self) -> Vec<Range<usize>> {
        let mut batches: Vec<Range<usize>> = Vec::new();
        for index in 0..self.payloads.len() {
            match batches.last_mut() {
                Some(batch) if self.offsets[index + 1] - self.offsets[batch.start] <= CHUNK_BYTES as u64 => {
                    batch.end += 1
                }
                _ => batches.push(index..index + 1),
            }
        }
        batches
    }

    fn write_batch(&self, batch: Range<usize>, sink: &Sink, gathered: &mut Vec<u8>) -> Result<()> {
        let mut offset = self.offsets[batch.start];
        let mut write = |bytes: &[u8]| {
            let start = offset;
            offset += bytes.len() as u64;
            sink.write_at(start, bytes)
        };
        gathered.clear();
        gathered.reserve((CHUNK_BYTES + LEAST_WRITTEN_BYTES).min(self.size() as usize));
        for payload in &self.payloads[batch] {
            // A file takes one write at a time, so mapped bytes are fetched by a copy and not during the write.
            let is_in_cache = !matches!(payload, Payload::Ready(_));
            payload.stream(self.graph, |part| {
                for chunk in chunks(part) {
                    if is_in_cache && gathered.is_empty() && chunk.bytes().len() >= LEAST_WRITTEN_BYTES {
                        write(chunk.bytes())?;
                    } else {
                        gathered.extend_from_slice(chunk.bytes());
                    }
                    chunk.release();
                    if gathered.len() >= LEAST_WRITTEN_BYTES {
                        write(gathered)?;
                        gathered.clear();
                    }
                }
                Ok(())
            })?;
        }
        if gathered.is_empty() { Ok(()) } else { write(gathered) }
    }
}

fn in_turns(destination: impl Write + Seek + Send) -> impl Fn(u64, &[u8]) -> io::Result<()> + Sync {
    let destination = Mutex::new(destination);
    move |offset, bytes| {
        let mut destination = destination.lock().expect("nothing panics while holding it");
        destination.seek(SeekFrom::Start(offset))?;
        destination.write_all(bytes)
    }
}

struct Sink<'a> {
    put: Put<'a>,
    done: AtomicU64,
    total: u64,
    progress: &'a (dyn Fn(u64, u64) + Sync),
}

impl Sink<'_> {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        (self.put)(offset, bytes).map_err(|error| Error::new(format!("cannot write the model: {error}")))?;
        let size = bytes.len() as u64;
        (self.progress)(self.done.fetch_add(size, Ordering::Relaxed) + size, self.total);
        Ok(())
    }
}
