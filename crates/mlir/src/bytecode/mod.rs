//! Reads MLIR's bytecode, which VHLO's portable artifacts are written in too, into generic operations.

mod builtin;
pub mod codes;
mod entries;
mod hlo;
mod operations;
mod properties;
mod stream;
mod tables;

use litemill_ir::tensor::Bytes;
use litemill_ir::{Error, Result};

use crate::stablehlo::Version;
use crate::syntax::File;
use codes::{MAGIC, NEWEST_FORMAT, PRODUCER_PREFIX};
use stream::Stream;

/// Attributes, types and regions may each nest this deep.
const MAX_DEPTH: usize = 64;

pub(crate) fn read(content: &Bytes) -> Result<File<'static>> {
    let damaged = |error: Error| error.context("cannot read the MLIR bytecode").help("copy or export it again");
    let mut stream = Stream::new(content);
    let mut header = || Ok((stream.take(MAGIC.len()).and_then(|_| stream.number())?, stream.terminated_text()?));
    let (format, producer) = header().map_err(damaged)?;
    let help = format!("serialise it for StableHLO {} or older, or update litemill", Version::NEWEST);
    if let Some(version) = producer.strip_prefix(PRODUCER_PREFIX).and_then(Version::parse)
        && version > Version::NEWEST
    {
        return Err(Error::new(format!("it is for StableHLO {version}, which is newer than litemill knows")).help(help));
    } else if format > NEWEST_FORMAT {
        return Err(Error::new(format!("version {format} of MLIR's bytecode is newer than litemill knows")).help(help));
    }
    let operations = tables::Tables::read(stream, format).and_then(|tables| operations::read(&tables, content.len()));
    Ok(File { operations: operations.map_err(damaged)?, location_aliases: Default::default(), lines: None })
}
