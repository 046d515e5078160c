//! What a lowering works with: the node's operands, attributes and declared types, and a builder.

use std::ops::{Deref, DerefMut};

use litemill_ir::{AttrValue, Attrs, Error, IntVector, Node, Op, Type};

use super::Lowerer;
use super::prelude::*;

/// One operation that is being lowered. It is also the [`Builder`] for what the operation becomes.
pub(super) struct Cx<'a, 'h> {
    pub b: Builder<'a>,
    pub lowerer: &'a mut Lowerer<'h>,
    /// The node in the source function.
    pub node: Node,
    /// The operator's name, without its dialect.
    pub name: &'a str,
    pub attributes: &'a Attrs,
    /// The lowered operands.
    pub inputs: Values,
    /// The types that the source gives the results.
    pub declared: Vec<Type>,
}

/// What a value is a broadcast of.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    /// Its axes are the last ones of the result.
    pub source: Value,
    pub shape: Value,
}

impl<'a> Deref for Cx<'a, '_> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.b
    }
}

impl DerefMut for Cx<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.b
    }
}

impl Cx<'_, '_> {
    /// The operands, of which there must be exactly `N`.
    pub fn operands<const N: usize>(&self) -> Result<[Value; N]> {
        let miscounted = |_| Error::new(format!("expected {N} operands, found {}", self.inputs.len()));
        self.inputs[..].try_into().map_err(miscounted)
    }

    /// The regions, of which there must be exactly `N`.
    pub fn bodies<const N: usize>(&self) -> Result<[Region; N]> {
        self.regions(self.node).try_into().map_err(|_| Error::new(format!("expected {N} regions")))
    }

    pub fn attr<T: AttrValue>(&self, name: &str) -> Result<T> {
        self.attributes.required(name)
    }

    /// An attribute that may be left out if it is zero, false or empty.
    pub fn attr_or_default<T: AttrValue + Default>(&self, name: &str) -> Result<T> {
        Ok(self.attributes.optional(name)?.unwrap_or_default())
    }

    /// A list with one entry for each of `count` axes, which may be left out if all are `default`.
    pub fn per_axis<T: AttrValue + Clone>(&self, name: &str, count: usize, default: T) -> Result<Vec<T>> {
        let entries: Vec<T> = self.attr_or_default(name)?;
        ensure!(entries.is_empty() || entries.len() == count, "`{name}` must have {count} entries");
        Ok(if entries.is_empty() { vec![default; count] } else { entries })
    }

    /// Strides, dilations or a window's sizes.
    pub fn factors(&self, name: &str, count: usize) -> Result<Vec<usize>> {
        let factors = self.per_axis(name, count, 1)?;
        ensure!(!factors.contains(&0), "`{name}` must be positive");
        Ok(factors)
    }

    /// What goes before and after each of `count` axes.
    pub fn padding(&self, count: usize) -> Result<Vec<[i64; 2]>> {
        let pair = |row: Vec<i64>| match row[..] {
            [before, after] if row.iter().all(|&amount| i32::try_from(amount).is_ok()) => Ok([before, after]),
            _ => bail!("{row:?} is no padding of an axis"),
        };
        self.per_axis("padding", count, vec![0, 0])?.into_iter().map(pair).collect()
    }

    fn first_declared(&self) -> Result<&Type> {
        self.declared.first().ok_or_else(|| Error::new("it has no result"))
    }

    pub fn declared_dtype(&self) -> Result<DType> {
        Ok(self.first_declared()?.dtype)
    }

    /// The first result's sizes, for an operator that has no operand for them.
    pub fn declared_sizes(&self) -> Result<Vec<usize>> {
        let ty = self.first_declared()?;
        Ok(ty.shape.sizes().ok_or_else(|| Error::new(format!("its result must have fixed sizes, not {ty}")))?.to_vec())
    }

    /// Applies a core operator that takes the operands as they are.
    pub fn direct(&mut self, op: impl Into<Op>) -> Result<Value> {
        self.b.apply(op, &self.inputs)
    }

    /// `x` before it was broadcast, if it was.
    pub fn unspread(&self, x: Value) -> Value {
        self.lowerer.spreads.get(&x).map_or(x, |spread| spread.source)
    }

    /// Broadcasts `source`, and remembers it, so that elementwise operators can do without.
    pub fn spread(&mut self, source: Value, shape: impl IntVector) -> Result<Value> {
        let shape = self.vector(shape)?;
        let result = self.broadcast(source, shape)?;
        if result != source {
            self.lowerer.spreads.insert(result, Spread { source, shape });
        }
        Ok(result)
    }

    /// Lowers an elementwise operator on its operands' sources. All its operands have the result's shape or are
    /// scalars, so only if each is a broadcast or a scalar need the result be broadcast.
    pub fn before_broadcasts(&mut self, lower: impl FnOnce(&mut Self) -> Result<Values>) -> Result<Values> {
        if self.lowerer.is_vectorised {
            return lower(self);
        }
        let spread = |x: &Value| self.lowerer.spreads.get(x);
        let has_whole = self.inputs.iter().any(|x| spread(x).is_none() && self.rank(*x) != Some(0));
        let shape = self.inputs.iter().filter(|x| self.rank(**x) != Some(0)).find_map(spread).filter(|_| !has_whole);
        let shape = shape.map(|spread| spread.shape);
        self.inputs = self.inputs.iter().map(|&x| self.unspread(x)).collect();
        let results = lower(self)?;
        results.into_iter().map(|result| shape.map_or(Ok(result), |shape| self.spread(result, shape))).collect()
    }

    /// The `count` elements of an integer vector, as int32 scalars.
    pub fn sizes_in(&mut self, vector: Value, count: usize) -> Result<Vec<Expr>> {
        let vector = self.cast(vector, DType::I32)?;
        let vector = self.reshape(vector, [count])?;
        (0..count).map(|at| self.element(vector, at).map(|size| self.simplest(size))).collect()
    }

    /// An integer scalar as a number, if it is known.
    pub fn simplest(&self, scalar: Value) -> Expr {
        self.splat(scalar).map_or(scalar.into(), |number| Expr::Int(number as i64))
    }
}
