//! Builds the nodes of one function.

use litemill_ir::ops::Foreign;
use litemill_ir::{Builder, Error, Graph, Name, Node, Origin, Region, Result, Type, Value, Values, bail, ensure};
use rustc_hash::FxHashMap;

use crate::dialect::is_terminator;
use crate::print::type_name;
use crate::spelling::{PURE, core_op};
use crate::syntax::{Block, File, Operand, Operation, ValueName};

pub(super) fn build(graph: &mut Graph, file: &File, function: &Operation, body: Region) -> Result<()> {
    let mut scope = Scope { file, values: FxHashMap::default(), order: Vec::new() };
    function.regions.iter().try_for_each(|block| scope.fill(graph, body, block))?;
    // In generic form, a function's type is an attribute, and the operation itself has none.
    let declared = function.result_types.as_deref().filter(|_| function.operand_types.is_none());
    check_types(graph, "result", graph.yielded(body), declared)
}

/// The name of the core operator that `operation` is, after `mill.`.
pub(super) fn core_name<'o>(operation: &'o Operation) -> Option<&'o str> {
    operation.name.strip_prefix("mill.").or((operation.name == "func.call").then_some("call"))
}

/// The values that are visible by name.
struct Scope<'f, 'a> {
    file: &'f File<'a>,
    values: FxHashMap<ValueName<'a>, Values>,
    /// The names in the order of their definition.
    order: Vec<ValueName<'a>>,
}

impl<'a> Scope<'_, 'a> {
    fn fill(&mut self, graph: &mut Graph, region: Region, block: &Block<'a>) -> Result<()> {
        let outer = self.order.len();
        for (&(name, _), argument) in block.arguments.iter().zip(graph.arguments(region)) {
            self.define(name, std::slice::from_ref(argument))?;
        }
        for (index, operation) in block.operations.iter().enumerate() {
            let built = self.add(graph, region, operation, index + 1 == block.operations.len());
            built.map_err(|error| self.file.locate(operation.offset, error))?;
        }
        if !block.operations.last().is_some_and(|last| is_terminator(&last.name)) {
            Builder::at_end(graph, region).finish(&[]);
        }
        for name in self.order.drain(outer..) {
            self.values.remove(&name);
        }
        Ok(())
    }

    fn define(&mut self, name: ValueName<'a>, values: &[Value]) -> Result<()> {
        ensure!(self.values.insert(name, values.into()).is_none(), "`%{name}` is defined twice");
        self.order.push(name);
        Ok(())
    }

    fn value(&self, &Operand { name, index, offset }: &Operand) -> Result<Value> {
        self.values.get(&name).and_then(|values| values.get(index)).copied().ok_or_else(|| {
            let suffix = if index > 0 { format!("#{index}") } else { String::new() };
            self.file.locate(offset, Error::new(format!("`%{name}{suffix}` is not defined here")))
        })
    }

    fn add(&mut self, graph: &mut Graph, region: Region, operation: &Operation<'a>, is_last: bool) -> Result<()> {
        let operands = operation.operands.iter().map(|operand| self.value(operand)).collect::<Result<Values>>()?;
        check_types(graph, "operand", &operands, operation.operand_types.as_deref())?;
        let mut regions = Vec::new();
        for block in &operation.regions {
            let inner = graph.add_region(block.arguments.iter().map(|(_, ty)| ty.clone()));
            self.fill(graph, inner, block)?;
            regions.push(inner);
        }
        let mut b = Builder::at_end(graph, region);
        b.set_origin(self.origin(operation));
        if is_terminator(&operation.name) {
            ensure!(is_last, "`{}` must be the last operation of its region", operation.name);
            b.finish(&operands);
            return Ok(());
        }
        let node = add_node(&mut b, operation, &operands, &regions)?;

        let mut results = graph.results(node);
        let named = operation.results.iter().fold(0usize, |total, (_, count)| total.saturating_add(*count));
        ensure!(
            named == 0 || named == results.len(),
            "`{}` has {} results, not {named}",
            operation.name,
            results.len()
        );
        for &(name, count) in &operation.results {
            self.define(name, results.split_off(..count).unwrap_or_default())?;
        }
        Ok(())
    }

    fn origin(&self, operation: &Operation) -> Origin {
        let mut location = operation.location.clone();
        if let Some(aliased) = location.alias.and_then(|alias| self.file.location_aliases.get(alias)) {
            location.complete(aliased);
        }
        let place = location.name.as_deref().unwrap_or_default();
        let (name, function) = place.rsplit_once('@').map_or((place, None), |(name, it)| (name, Some(Name::from(it))));
        let op = location.op.as_deref().or(core_name(operation).is_none().then_some(&operation.name));
        let origin = Origin::new(name, op.unwrap_or_default(), function);
        self.file.lines.iter().fold(origin, |origin, lines| origin.with_position(lines.position(operation.offset)))
    }
}

fn add_node(b: &mut Builder, operation: &Operation, operands: &[Value], regions: &[Region]) -> Result<Node> {
    let written = operation.result_types.as_deref();
    let Some(name) = core_name(operation) else {
        let (marks, own): (Vec<_>, Vec<_>) = operation.attributes.iter().cloned().partition(|(key, _)| &**key == PURE);
        let has_effect = marks.into_iter().collect::<litemill_ir::Attrs>().optional(PURE)? != Some(true);
        let op = Foreign { name: operation.name.as_str().into(), attributes: own.into_iter().collect(), has_effect };
        return Ok(b.foreign(op, operands, regions, written.unwrap_or_default().iter().cloned()));
    };
    let node = b.node(core_op(name, &operation.attributes)?, operands, regions)?;
    // The text is kept as it is written, but passes may count on what the builder would have folded.
    b.graph_mut().mark_stale(node);
    let results = Values::from(b.results(node));
    check_types(b, "result", &results, written)?;
    for (&result, ty) in results.iter().zip(written.unwrap_or_default()) {
        b.graph_mut().assume_type(result, ty);
    }
    Ok(node)
}

fn check_types(g: &Graph, what: &str, values: &[Value], written: Option<&[Type]>) -> Result<()> {
    let Some(written) = written else { return Ok(()) };
    ensure!(written.len() == values.len(), "{} types are written for {} {what}s", written.len(), values.len());
    for (index, (&value, ty)) in values.iter().zip(written).enumerate() {
        if !g.ty(value).is_compatible(ty) {
            bail!("{what} {index} is {}, not {}", type_name(g.ty(value)), type_name(ty));
        }
    }
    Ok(())
}
