//! VHLO's portable artifacts.
//!
//! Every release reads the first version of MLIR's bytecode and the first revision of each operator, and upgrades
//! them as it does. They are all that is written, so the target version only bounds the types.

use itertools::Itertools;
use litemill_ir::{AttrValue, Function, Graph, Name, Region, Result};
use litemill_stream::Payload;

use super::entries::{BUILTIN, DIALECTS, Entries, Entry, Numbered, VHLO, encoded, list, put};
use super::{Operation, annotations, operations, replicas};
use crate::NUM_REPLICAS;
use crate::bytecode::codes::{MAGIC, PRODUCER_PREFIX, has, section};
use crate::stablehlo::Version;

const FORMAT: u64 = 0;
/// The index of `builtin.module`, which VHLO's names follow.
const MODULE: u64 = 0;

pub(super) fn lay_out(g: &Graph, version: Version) -> Result<Vec<Payload>> {
    let (entries, numbers) = (Entries::new(version), vec![0; g.value_capacity()]);
    let mut writer = Writer { g, entries, names: Numbered::default(), numbers, code: Vec::new() };
    writer.module()?;
    let Writer { entries: Entries { mut strings, attributes, types, .. }, names, code, .. } = writer;

    let mut string = |text: &str| strings.index(text.into());
    let mut dialects = list(DIALECTS.map(&mut string));
    dialects.extend([BUILTIN, 1, string("module"), VHLO]);
    dialects.extend(list(names.into_items().into_iter().map(|name| string(&format!("{name}_v1")))));

    let (attributes, types) = (attributes.into_items(), types.into_items());
    let size = |entry: &Entry| entry.head.len() + entry.tail.map_or(0, |value| Payload::of(g, value).size() as usize);
    let mut sizes = vec![attributes.len() as u64, types.len() as u64];
    for run in [&attributes, &types].into_iter().flat_map(|all| all.chunk_by(|a, b| a.dialect == b.dialect)) {
        sizes.push(run[0].dialect);
        sizes.extend(list(run.iter().map(|entry| flagged(size(entry), true))));
    }
    let contents = attributes.into_iter().chain(types);
    let contents = contents.flat_map(|entry| {
        [Payload::bytes(entry.head)].into_iter().chain(entry.tail.map(|value| Payload::of(g, value)))
    });

    let strings = strings.into_items();
    let mut text = encoded(list(strings.iter().rev().map(|string| string.len() as u64 + 1)));
    text.extend(strings.into_iter().flat_map(|string| string.into_iter().chain([0])));

    let header = [MAGIC, &encoded([FORMAT]), format!("{PRODUCER_PREFIX}{version}\0").as_bytes()].concat();
    let mut payloads = vec![Payload::bytes(header)];
    for (id, content) in [
        (section::DIALECTS, vec![Payload::bytes(encoded(dialects))]),
        (section::ENTRY_SIZES, vec![Payload::bytes(encoded(sizes))]),
        (section::ENTRIES, contents.collect_vec()),
        (section::OPERATIONS, vec![Payload::bytes(code)]),
        (section::STRINGS, vec![Payload::bytes(text)]),
    ] {
        let length = content.iter().map(Payload::size).sum();
        payloads.push(Payload::bytes([vec![id], encoded([length])].concat()));
        payloads.extend(content);
    }
    Ok(payloads)
}

/// A count, with a flag in its lowest bit.
fn flagged(count: usize, flag: bool) -> u64 {
    (count as u64) << 1 | u64::from(flag)
}

struct Writer<'g> {
    g: &'g Graph,
    entries: Entries,
    names: Numbered<&'static str>,
    /// By value: its number within its function.
    numbers: Vec<u64>,
    code: Vec<u8>,
}

impl Writer<'_> {
    /// Starts an operation, which has the `parts` that are not empty.
    fn start(&mut self, name: u64, parts: &[(u8, Vec<u64>)]) {
        put(&mut self.code, [name]);
        self.code.push(parts.iter().filter(|(_, numbers)| !numbers.is_empty()).map(|&(bit, _)| bit).sum());
        put(&mut self.code, [self.entries.unknown_location()]);
        put(&mut self.code, parts.iter().flat_map(|(_, numbers)| numbers).copied());
    }

    fn name(&mut self, name: &'static str) -> u64 {
        MODULE + 1 + self.names.index(name)
    }

    fn module(&mut self) -> Result<()> {
        let (functions, blocks, values) = (self.g.functions(), 1, 0);
        put(&mut self.code, [flagged(1, false)]);
        let count = replicas(self.g)?.map(|count| (NUM_REPLICAS, self.entries.builtin_i32(count)));
        let attributes = count.map(|count| self.entries.named(vec![count])).into_iter().collect();
        self.start(MODULE, &[(has::ATTRIBUTES, attributes), (has::REGIONS, vec![flagged(1, true)])]);
        put(&mut self.code, [blocks, values, flagged(functions.len(), false)]);
        functions.iter().try_for_each(|function| self.function(function))
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        let (g, entries) = (self.g, &mut self.entries);
        let attributes = vec![
            ("sym_name", entries.attribute(&function.name.to_attr())?),
            ("sym_visibility", entries.attribute(&Name::from("public").to_attr())?),
            ("function_type", entries.function_type(g, g.arguments(function.body), g.yielded(function.body))?),
            ("arg_attrs", entries.attribute(&annotations(function, "arg_attrs")?.to_attr())?),
            ("res_attrs", entries.attribute(&annotations(function, "res_attrs")?.to_attr())?),
        ];
        let (attributes, name) = (entries.named(attributes), self.name("func"));
        self.start(name, &[(has::ATTRIBUTES, vec![attributes]), (has::REGIONS, vec![flagged(1, true)])]);
        self.region(function.body, 0)
    }

    /// The values of `region` are numbered from `first`, and those of the regions within it after all of them.
    fn region(&mut self, region: Region, first: u64) -> Result<()> {
        let (arguments, operations) = (self.g.arguments(region), operations(self.g, region)?);
        let (blocks, mut end) = (1, first);
        for value in arguments.iter().chain(operations.iter().flat_map(|operation| operation.results)) {
            self.numbers[value.index()] = end;
            end += 1;
        }
        put(&mut self.code, [blocks, end - first, flagged(operations.len(), !arguments.is_empty())]);
        if !arguments.is_empty() {
            put(&mut self.code, [arguments.len() as u64]);
            for &argument in arguments {
                put(&mut self.code, [self.entries.ty(self.g.ty(argument))?, self.entries.unknown_location()]);
            }
        }
        operations.iter().try_for_each(|operation| self.operation(operation, end))
    }

    fn operation(&mut self, operation: &Operation, first_inner: u64) -> Result<()> {
        let &Operation { layout, value, operands, results, regions, .. } = operation;
        let mut attributes = Vec::new();
        for field in layout.fields_of(1) {
            let attr = match value {
                Some(value) => self.entries.constant(self.g, value)?,
                None => self.entries.field(field, operation.get(field.name))?,
            };
            attributes.push((field.name, attr));
        }
        let unless = |is_empty: bool, numbers: Vec<u64>| if is_empty { Vec::new() } else { numbers };
        let parts = [
            (has::ATTRIBUTES, unless(attributes.is_empty(), vec![self.entries.named(attributes)])),
            (has::RESULTS, unless(results.is_empty(), self.entries.types_of(self.g, results)?)),
            (has::OPERANDS, unless(operands.is_empty(), list(operands.iter().map(|it| self.numbers[it.index()])))),
            (has::REGIONS, unless(regions.is_empty(), vec![flagged(regions.len(), false)])),
        ];
        let name = self.name(layout.name);
        self.start(name, &parts);
        regions.iter().try_for_each(|&region| self.region(region, first_inner))
    }
}
