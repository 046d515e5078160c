//! Operations and their regions.

use litemill_ir::{Attr, Name, Result, bail, ensure};

use super::codes::{has, since};
use super::entries::Entries;
use super::stream::{Stream, entry};
use super::tables::{OperationName, Tables};
use super::{MAX_DEPTH, properties};
use crate::stablehlo;
use crate::syntax::{Block, Operand, Operation, ValueName};

pub(super) fn read(tables: &Tables, file_size: usize) -> Result<Vec<Operation<'static>>> {
    let mut reader = Reader { entries: Entries::new(tables, file_size), format: tables.format, depth: 0 };
    Ok(reader.block(&mut tables.operations.clone(), Numbers::default(), &mut Vec::new())?.operations)
}

struct Reader<'t, 'a> {
    entries: Entries<'t, 'a>,
    format: u64,
    depth: usize,
}

/// How a region's values are numbered. A file counts from the nearest isolated region, and we from the outermost.
#[derive(Clone, Copy, Default)]
struct Numbers {
    /// What the file calls 0.
    base: usize,
    next: usize,
    /// Where the numbers of the regions within start.
    end: usize,
}

impl Numbers {
    fn define(&mut self) -> Result<ValueName<'static>> {
        ensure!(self.next < self.end, "a region has more values than it says");
        self.next += 1;
        Ok(ValueName::Numbered(self.next - 1))
    }
}

impl Reader<'_, '_> {
    fn block(
        &mut self,
        stream: &mut Stream,
        mut numbers: Numbers,
        names: &mut Vec<Option<Name>>,
    ) -> Result<Block<'static>> {
        let (count, has_arguments) = stream.flagged()?;
        let mut arguments = Vec::new();
        if has_arguments {
            arguments = stream.list(|stream| {
                let is_optional = self.format >= since::OPTIONAL_ARGUMENT_LOCATIONS;
                let (ty, has_location) = if is_optional { stream.flagged()? } else { (stream.index()?, true) };
                names.push(if has_location { self.entries.location(stream)?.name } else { None });
                Ok((numbers.define()?, self.entries.written_type_at(ty)?.into_value()))
            })?;
            if self.format >= since::USE_ORDERS && stream.byte()? != 0 {
                skip_use_orders(stream, arguments.len())?;
            }
        }
        let operations = (0..count).map(|_| self.operation(stream, &mut numbers)).collect::<Result<_>>()?;
        Ok(Block { arguments, operations })
    }

    fn operation(&mut self, stream: &mut Stream, numbers: &mut Numbers) -> Result<Operation<'static>> {
        let tables = self.entries.tables;
        let (name, mask) = (entry(&tables.names, stream.index()?, "operation name")?, stream.byte()?);
        let mut operation = Operation { location: self.entries.location(stream)?, ..Operation::default() };
        if mask & has::ATTRIBUTES != 0 {
            let Attr::Dict(attributes) = self.entries.attribute(stream)? else { bail!("attributes are no dictionary") };
            operation.attributes.extend(attributes.iter().cloned());
        }
        if mask & has::PROPERTIES != 0 {
            let content = entry(&tables.properties, stream.index()?, "set of properties")?.clone();
            operation.attributes.extend(properties::read(&mut self.entries, name, content)?);
        }
        if mask & has::RESULTS != 0 {
            let types = stream.list(|stream| self.entries.ty(stream))?;
            operation.results = types.iter().map(|_| Ok((numbers.define()?, 1))).collect::<Result<_>>()?;
            operation.result_types = Some(types);
        }
        if mask & has::OPERANDS != 0 {
            let operand = |index: usize| ValueName::Numbered(numbers.base.saturating_add(index));
            operation.operands =
                stream.list(|stream| Ok(Operand { name: operand(stream.index()?), index: 0, offset: 0 }))?;
        }
        ensure!(mask & has::SUCCESSORS == 0, "`{}.{}` branches to a block", name.dialect, name.name);
        if mask & has::USE_ORDERS != 0 {
            skip_use_orders(stream, operation.results.len())?;
        }
        if mask & has::REGIONS != 0 {
            self.regions(stream, *numbers, &mut operation, name.name.starts_with("func"))?;
        }
        self.give_name(&mut operation, name)?;
        Ok(operation)
    }

    fn regions(
        &mut self,
        stream: &mut Stream,
        outer: Numbers,
        operation: &mut Operation,
        is_function: bool,
    ) -> Result<()> {
        ensure!(self.depth < MAX_DEPTH, "regions nest deeper than the limit of {MAX_DEPTH}");
        let (count, is_isolated) = stream.flagged()?;
        let mut section =
            (is_isolated && self.format >= since::REGION_SECTIONS).then(|| stream.section()).transpose()?;
        let stream = section.as_mut().map_or(stream, |(_, content)| content);
        let mut names = Vec::new();
        self.depth += 1;
        for _ in 0..count {
            operation.regions.push(match stream.number()? {
                0 => Block::default(),
                1 => {
                    let base = if is_isolated { outer.end } else { outer.base };
                    let numbers = Numbers { base, next: outer.end, end: outer.end.saturating_add(stream.index()?) };
                    self.block(stream, numbers, &mut names)?
                }
                _ => bail!("a region may have only one block"),
            });
        }
        self.depth -= 1;
        if is_function {
            self.entries.spend(names.iter().flatten().map(|name| name.len()).sum())?;
            operation.name_arguments(&names);
        }
        Ok(())
    }

    /// Turns a VHLO operation into the StableHLO one that it stands for.
    fn give_name(
        &mut self,
        operation: &mut Operation,
        &OperationName { dialect, name, .. }: &OperationName,
    ) -> Result<()> {
        let listed = operation.attributes.iter().map(|(key, attr)| match attr {
            Attr::Tensor(tensor) if &**key != "value" => tensor.len(),
            _ => 0,
        });
        self.entries.spend(listed.fold(0, usize::saturating_add))?;
        if dialect != "vhlo" {
            operation.name = format!("{dialect}.{name}");
            return stablehlo::normalise(operation);
        }
        let (layout, _) = properties::revision_of(name)?;
        let dialect = if matches!(layout.name, "func" | "call") { "func" } else { "stablehlo" };
        operation.name = format!("{dialect}.{}", layout.name);
        // VHLO writes a visibility that StableHLO leaves out as the empty text.
        operation.attributes.retain(|(key, attr)| &**key != "sym_visibility" || *attr != Attr::Str(Default::default()));
        stablehlo::flatten(layout, &mut operation.attributes)
    }
}

/// Skips the order in which the uses of some of `values` were made.
fn skip_use_orders(stream: &mut Stream, values: usize) -> Result<()> {
    for _ in 0..if values > 1 { stream.index()? } else { 1 } {
        (values > 1).then(|| stream.number()).transpose()?;
        (0..stream.flagged()?.0).try_for_each(|_| stream.number().map(drop))?;
    }
    Ok(())
}
