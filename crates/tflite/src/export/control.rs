//! Branches, loops, variables and tables.

use itertools::Itertools;
use litemill_ir::{DType, Name, Node, Region, Result, Shape, Tensor, Type, Value, bail};
use rustc_hash::FxHashSet;

use super::body::{Body, tensor_type};
use super::shapes::constant_shape;
use super::{File, State, quantized};
use crate::schema::{self, BuiltinOperator as B, BuiltinOptions, TensorType};
use crate::table::row;

impl Body<'_, '_> {
    /// What the regions of `node` use from outside, but for constants, which each makes for itself.
    fn captured(&self, node: Node) -> Vec<Value> {
        let sources = self.g.captures(node).into_iter().map(|value| quantized::source(self.g, value));
        sources.filter(|&value| !self.g.is_const(value)).unique().collect()
    }

    /// Adds `region` as a subgraph that also takes `captured`, and gives its number. `output` picks the tensor for
    /// each value that it yields.
    fn add_region(
        &mut self,
        name: &str,
        region: Region,
        captured: &[Value],
        mut output: impl FnMut(&mut Body, usize, Value) -> Result<i32>,
    ) -> Result<i32> {
        let g = self.g;
        let mut inner = Body::new(self.file, name);
        inner.take_inputs(&[g.arguments(region), captured].concat())?;
        if inner.add_nodes(region) {
            for (position, &value) in g.yielded(region).iter().enumerate() {
                let tensor = output(&mut inner, position, value)?;
                inner.subgraph.outputs.push(tensor);
            }
        }
        let subgraph = inner.finish()?;
        Ok(self.file.add_subgraph(subgraph))
    }

    pub(super) fn add_if(&mut self, node: Node) -> Result<()> {
        let (g, captured) = (self.g, self.captured(node));
        let mut branch = |name: &str, region: Region| {
            // IF points a branch's outputs at its own just before it runs, so each must be written by that run.
            let mut taken = FxHashSet::default();
            self.add_region(name, region, &captured, |inner, _, value| {
                let tensor = inner.tensor_of(value)?;
                let is_written = taken.insert(tensor) && !inner.is_early(tensor);
                let is_stored = g.is_const(value) && g.dtype(value) != DType::Str;
                if is_written || is_stored { Ok(tensor) } else { inner.copy(value) }
            })
        };
        let options = schema::IfOptions {
            then_subgraph_index: branch("then", g.regions(node)[0])?,
            else_subgraph_index: branch("else", g.regions(node)[1])?,
        };
        let (inputs, outputs) =
            (self.tensors_of(&[g.operands(node), &captured].concat())?, self.define_all(g.results(node))?);
        self.emit(B::IF, DType::Bool, options, inputs, outputs)
    }

    pub(super) fn add_while(&mut self, node: Node) -> Result<()> {
        let (g, captured) = (self.g, self.captured(node));
        let (test, body) = (g.regions(node)[0], g.regions(node)[1]);
        let cond_subgraph_index = self.add_region("test", test, &captured, |inner, _, value| inner.tensor_of(value))?;
        let body_subgraph_index = self.add_region("body", body, &captured, |inner, position, value| {
            let (tensor, given) = (inner.tensor_of(value)?, g.arguments(body)[position]);
            if value != given && may_change_unnoticed(g.shape(given), g.shape(value)) {
                return inner.dynamic_copy(value);
            }
            // The body's inputs lie in WHILE's outputs, which it overwrites one by one.
            let is_other_input = value != given && (tensor as usize) < inner.subgraph.inputs.len();
            if is_other_input { inner.copy(value) } else { Ok(tensor) }
        })?;
        let subgraph = &mut self.file.subgraphs[body_subgraph_index as usize];
        subgraph.outputs.extend_from_slice(&subgraph.inputs[g.arguments(body).len()..]);

        let mut inputs = g.operands(node).iter().map(|&value| self.initial(value)).collect::<Result<Vec<_>>>()?;
        inputs.extend(self.tensors_of(&captured)?);
        let mut outputs = self.define_all(g.results(node))?;
        for &value in &captured {
            outputs.push(self.new_tensor(g.ty(value), "unused")?);
        }
        self.emit(
            B::WHILE,
            DType::Bool,
            schema::WhileOptions { cond_subgraph_index, body_subgraph_index },
            inputs,
            outputs,
        )
    }

    /// The tensor that a loop's value starts from. One that is a single number throughout is not stored.
    fn initial(&mut self, value: Value) -> Result<i32> {
        const MAX_STORED_BYTES: usize = 1024;
        let (g, dtype) = (self.g, self.g.dtype(value));
        let is_large = g.is_const(value) && g.ty(value).byte_count() > Some(MAX_STORED_BYTES);
        let (true, Some(_), Some(sizes)) =
            (is_large && row(B::FILL).accepts(dtype), g.splat(value), constant_shape(g.shape(value)))
        else {
            return self.tensor_of(value);
        };
        let number = g.evaluate(value)?.flat_slice(0..1)?.reshaped(&[])?;
        let inputs = vec![self.constant(&Tensor::vector(sizes))?, self.constant(&number)?];
        let filled = self.new_tensor(g.ty(value), "filled")?;
        self.emit(B::FILL, dtype, BuiltinOptions::None, inputs, vec![filled])?;
        Ok(filled)
    }

    /// The type that `variable` is stored as. XNNPACK would fix the shape of a float one, so it is not shown any
    /// floats whose shape may change.
    fn storage_type(&self, variable: &Name) -> Result<Type> {
        let ty = &self.g.variable(variable)?.ty;
        let dtype = match ty.dtype {
            DType::F32 if ty.shape.sizes().is_none() => DType::I32,
            DType::F16 if ty.shape.sizes().is_none() => DType::I16,
            dtype => dtype,
        };
        Ok(Type { dtype, ..ty.clone() })
    }

    pub(super) fn add_read(&mut self, node: Node, variable: &Name) -> Result<()> {
        let (handle, result) = (self.variable(variable)?, self.g.results(node)[0]);
        let (stored, output) = (self.storage_type(variable)?, self.define(result)?);
        // READ_VARIABLE resizes only an output that has no shape.
        let read = match stored.shape.sizes() {
            Some(_) => output,
            None => self.new_tensor(&Type::tensor(stored.dtype, Shape::Unranked), "stored")?,
        };
        self.emit(B::READ_VARIABLE, stored.dtype, BuiltinOptions::None, vec![handle], vec![read])?;
        if read != output {
            self.emit(B::BITCAST, stored.dtype, BuiltinOptions::None, vec![read], vec![output])?;
        }
        Ok(())
    }

    pub(super) fn add_assign(&mut self, node: Node, variable: &Name) -> Result<()> {
        let (value, stored) = (self.g.operands(node)[0], self.storage_type(variable)?);
        let (handle, mut tensor) = (self.variable(variable)?, self.tensor_of(value)?);
        if stored.dtype != self.g.dtype(value) {
            let bits = self.new_tensor(&stored, "stored")?;
            self.emit(B::BITCAST, stored.dtype, BuiltinOptions::None, vec![tensor], vec![bits])?;
            tensor = bits;
        }
        self.emit(B::ASSIGN_VARIABLE, stored.dtype, BuiltinOptions::None, vec![handle, tensor], vec![])
    }

    pub(super) fn add_find(&mut self, node: Node, table: &Name) -> Result<()> {
        let operands = self.g.operands(node);
        let inputs = [vec![self.table(table)?], self.tensors_of(operands)?].concat();
        let outputs = self.define_all(self.g.results(node))?;
        self.emit(B::HASHTABLE_FIND, self.g.dtype(operands[0]), BuiltinOptions::None, inputs, outputs)
    }

    fn variable(&mut self, name: &Name) -> Result<i32> {
        let options = schema::VarHandleOptions { container: String::new(), shared_name: name.to_string() };
        self.handle(B::VAR_HANDLE, name, Vec::new(), options.into())
    }

    fn table(&mut self, name: &Name) -> Result<i32> {
        let table = self.g.table(name)?;
        let (keys, values) = (table.keys.dtype(), table.values.dtype());
        if !matches!((keys, values), (DType::Str, DType::I64) | (DType::I64, DType::Str)) {
            bail!("LiteRT's tables map string to int64 or int64 to string, not {keys} to {values}");
        }
        // Tables and variables draw their numbers from one range, in which variables count up from zero.
        let table_id = self.g.variables().len() as i32 + self.file.table_numbers[name];
        let options =
            schema::HashtableOptions { table_id, key_dtype: tensor_type(keys), value_dtype: tensor_type(values) };
        self.handle(B::HASHTABLE, name, vec![1], options.into())
    }

    fn handle(&mut self, builtin: B, name: &Name, shape: Vec<i32>, options: BuiltinOptions) -> Result<i32> {
        if let Some(&handle) = self.handles.get(&(builtin, name.clone())) {
            return Ok(handle);
        }
        let r#type = TensorType::RESOURCE;
        let handle =
            self.push(schema::Tensor { shape, r#type, name: "handle".into(), has_rank: true, ..Default::default() });
        self.emit(builtin, DType::Bool, options, vec![], vec![handle])?;
        self.handles.insert((builtin, name.clone()), handle);
        Ok(handle)
    }

    fn initialise_variable(&mut self, name: &Name) -> Result<()> {
        let Some(initial) = &self.g.variable(name)?.initial else { return Ok(()) };
        let initial = &initial.reinterpreted(self.storage_type(name)?.dtype, initial.shape())?;
        let inputs = vec![self.variable(name)?, self.constant(initial)?];
        self.emit(B::ASSIGN_VARIABLE, initial.dtype(), BuiltinOptions::None, inputs, vec![])
    }

    fn fill_table(&mut self, name: &Name) -> Result<()> {
        let table = self.g.table(name)?;
        let inputs = vec![self.table(name)?, self.constant(&table.keys)?, self.constant(&table.values)?];
        self.emit(B::HASHTABLE_IMPORT, table.keys.dtype(), BuiltinOptions::None, inputs, vec![])
    }
}

impl File<'_> {
    /// Adds the subgraph that gives variables and tables their first contents, if any has some.
    pub(super) fn initialiser(&mut self, state: &State) -> Option<i32> {
        let mut body = Body::new(self, "initialise");
        let mut failures = Vec::new();
        for (name, origin) in &state.variables {
            failures.extend(body.initialise_variable(name).err().map(|error| error.at(origin)));
        }
        for (name, origin) in &state.tables {
            failures.extend(body.fill_table(name).err().map(|error| error.at(origin)));
        }
        let subgraph = body.subgraph;
        self.failures.extend(failures);
        (!subgraph.operators.is_empty()).then(|| self.add_subgraph(subgraph))
    }
}

/// WHILE takes a loop's shapes for constant if its first trip only turns a first size of 0 into 1, or 1 into 0.
fn may_change_unnoticed(given: &Shape, yielded: &Shape) -> bool {
    let first_size = |shape: &Shape| shape.dims().map(|dims| dims.first().cloned());
    match (first_size(given), first_size(yielded)) {
        (Some(given), Some(yielded)) => given != yielded,
        _ => true,
    }
}
