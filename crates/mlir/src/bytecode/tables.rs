//! The sections that operations refer to by index.

use litemill_ir::{Error, Result, bail, ensure};

use super::codes::{section, since};
use super::stream::{Stream, entry};

/// A dialect's or an operation's name may be this long.
const MAX_NAME: usize = 256;

pub(super) struct Tables<'a> {
    /// The version of the format.
    pub format: u64,
    pub strings: Vec<Stream<'a>>,
    pub names: Vec<OperationName<'a>>,
    pub attributes: Vec<Encoded<'a>>,
    pub types: Vec<Encoded<'a>>,
    pub properties: Vec<Stream<'a>>,
    /// The dialects' resources, each from its alignment on.
    pub resources: Vec<Stream<'a>>,
    pub operations: Stream<'a>,
}

pub(super) struct OperationName<'a> {
    pub dialect: &'a str,
    pub name: &'a str,
    /// Whether the writer knew the operation. If not, its properties are one attribute.
    pub is_registered: bool,
}

/// An attribute or a type that has not been decoded.
pub(super) struct Encoded<'a> {
    pub dialect: &'a str,
    /// Whether it is spelled as in text, for want of an encoding.
    pub is_text: bool,
    pub content: Stream<'a>,
}

impl<'a> Tables<'a> {
    pub fn read(mut stream: Stream<'a>, format: u64) -> Result<Self> {
        let mut sections: [Option<Stream>; section::PROPERTIES as usize + 1] = Default::default();
        while !stream.is_empty() {
            let (id, content) = stream.section()?;
            let Some(slot @ None) = sections.get_mut(id as usize) else { bail!("section {id} is unknown or repeated") };
            *slot = Some(content);
        }
        let optional = |id: u8| sections[id as usize].clone().filter(|content| !content.is_empty());
        let required =
            |id: u8| optional(id).ok_or_else(|| Error::new(format!("it is truncated, and lacks section {id}")));
        let mut tables = Self {
            format,
            strings: strings(required(section::STRINGS)?)?,
            names: Vec::new(),
            attributes: Vec::new(),
            types: Vec::new(),
            properties: optional(section::PROPERTIES).map_or(Ok(Vec::new()), |mut it| it.list(Stream::blob))?,
            resources: Vec::new(),
            operations: required(section::OPERATIONS)?,
        };
        let dialects = tables.read_names(required(section::DIALECTS)?)?;
        tables.read_entries(&dialects, required(section::ENTRY_SIZES)?, required(section::ENTRIES)?)?;
        if let (Some(sizes), Some(content)) = (optional(section::RESOURCE_SIZES), optional(section::RESOURCES)) {
            tables.resources = resources(sizes, content)?;
        }
        Ok(tables)
    }

    /// A name's index, with a flag if the format is at least `flagged_since`.
    fn name(&self, stream: &mut Stream, flagged_since: u64) -> Result<(&'a str, bool)> {
        let (index, flag) = if self.format >= flagged_since { stream.flagged()? } else { (stream.index()?, false) };
        let name = entry(&self.strings, index, "string")?.rest();
        ensure!(name.len() <= MAX_NAME, "a name is longer than {MAX_NAME} bytes");
        Ok((str::from_utf8(name).map_err(|_| Error::new("a name is not UTF-8"))?, flag))
    }

    /// Reads the operations' names, and gives the dialects'.
    fn read_names(&mut self, mut stream: Stream<'a>) -> Result<Vec<&'a str>> {
        let dialects = stream.list(|stream| {
            let (name, has_version) = self.name(stream, since::DIALECT_VERSIONS)?;
            has_version.then(|| stream.section()).transpose().map(|_| name)
        })?;
        if self.format >= since::OPTIONAL_ARGUMENT_LOCATIONS {
            // The total, which the groups tell too.
            stream.number()?;
        }
        while !stream.is_empty() {
            let dialect = *entry(&dialects, stream.index()?, "dialect")?;
            let names = stream.list(|stream| self.name(stream, since::PROPERTIES))?;
            self.names.extend(names.into_iter().map(|(name, is_registered)| OperationName {
                dialect,
                name,
                is_registered,
            }));
        }
        Ok(dialects)
    }

    fn read_entries(&mut self, dialects: &[&'a str], mut sizes: Stream<'a>, mut content: Stream<'a>) -> Result<()> {
        let (attribute_count, type_count) = (sizes.index()?, sizes.index()?);
        for (count, entries) in [(attribute_count, &mut self.attributes), (type_count, &mut self.types)] {
            while entries.len() < count {
                let dialect = *entry(dialects, sizes.index()?, "dialect")?;
                entries.extend(sizes.list(|sizes| {
                    let (size, is_encoded) = sizes.flagged()?;
                    Ok(Encoded { dialect, is_text: !is_encoded, content: content.take(size)? })
                })?);
            }
        }
        Ok(())
    }
}

/// The sizes come last to first, and count a zero byte after each string.
fn strings(mut stream: Stream) -> Result<Vec<Stream>> {
    let sizes = stream.list(Stream::index)?;
    sizes.into_iter().rev().map(|size| stream.take(size)?.take(size.saturating_sub(1))).collect()
}

fn resources<'a>(mut sizes: Stream<'a>, mut content: Stream<'a>) -> Result<Vec<Stream<'a>>> {
    let mut group = |sizes: &mut Stream<'a>| {
        let _owner = sizes.number()?;
        sizes.list(|sizes| {
            let (_key, size, _kind) = (sizes.number()?, sizes.index()?, sizes.byte()?);
            content.take(size)
        })
    };
    let _external = sizes.list(&mut group)?;
    let mut resources = Vec::new();
    while !sizes.is_empty() {
        resources.extend(group(&mut sizes)?);
    }
    Ok(resources)
}
