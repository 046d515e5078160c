//! Builds branches and loops from closures.

use super::Builder;
use crate::ops::{If, While};
use crate::{Error, Kind, Region, Result, Type, Value, Values, ensure};

/// Which region of a loop is being built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoopPart {
    /// It gives one boolean scalar.
    Test,
    /// It gives the next carried values.
    Body,
}

/// What the search for a loop's types has found out about one of its values.
#[derive(PartialEq)]
enum Carried {
    /// The body gives back the initial value, so the regions use that directly.
    Invariant,
    /// `may_settle` until it has been seen to change while it was taken for invariant.
    Varying { ty: Type, may_settle: bool },
}

impl Builder<'_> {
    /// Builds a finished region that belongs to no node yet.
    pub fn new_region(
        &mut self,
        arguments: impl IntoIterator<Item = Type>,
        build: impl FnOnce(&mut Builder, &[Value]) -> Result<Values>,
    ) -> Result<Region> {
        let region = self.graph.add_region(arguments);
        let arguments = Values::from(self.arguments(region));
        let mut inner = self.within(region);
        match build(&mut inner, &arguments) {
            Ok(results) => inner.finish(&results),
            Err(error) => {
                self.graph.clear_region(region);
                return Err(error);
            }
        }
        Ok(region)
    }

    /// The results of `branch(_, true)` if `condition` holds, else of `branch(_, false)`.
    pub fn if_else(
        &mut self,
        condition: Value,
        mut branch: impl FnMut(&mut Builder, bool) -> Result<Values>,
    ) -> Result<Values> {
        if let Some(known) = self.splat(condition) {
            return branch(self, known != 0.0);
        }
        let then = self.new_region([], |b, _| branch(b, true))?;
        let otherwise = self.new_region([], |b, _| branch(b, false)).inspect_err(|_| self.graph.clear_region(then))?;
        self.own_regions(If {}.into(), &[condition], [then, otherwise])
    }

    /// The results of `branch(_, index)`, where an int32 `index` outside `0..count` selects the last branch.
    pub fn case(
        &mut self,
        index: Value,
        count: usize,
        mut branch: impl FnMut(&mut Builder, usize) -> Result<Values>,
    ) -> Result<Values> {
        type Branch<'a> = dyn FnMut(&mut Builder, usize) -> Result<Values> + 'a;
        fn bisect(b: &mut Builder, index: Value, [start, end]: [usize; 2], branch: &mut Branch) -> Result<Values> {
            if end - start == 1 {
                return branch(b, start);
            }
            let middle = start.midpoint(end);
            let is_low = b.emit(index.less(middle))?;
            b.if_else(is_low, |b, is_low| {
                bisect(b, index, if is_low { [start, middle] } else { [middle, end] }, branch)
            })
        }
        ensure!(count > 0, "a case needs at least one branch");
        let index = self.emit(index.less(0).select(count - 1, index))?;
        bisect(self, index, [0, count], &mut branch)
    }

    /// Applies `body` to the carried values, starting from `initial`, for as long as `test` holds for them.
    pub fn while_loop(
        &mut self,
        initial: &[Value],
        mut test: impl FnMut(&mut Builder, &[Value]) -> Result<Value>,
        mut body: impl FnMut(&mut Builder, &[Value]) -> Result<Values>,
    ) -> Result<Values> {
        self.loop_from_parts(initial, |b, part, carried| match part {
            LoopPart::Test => Ok([test(b, carried)?].into_iter().collect()),
            LoopPart::Body => body(b, carried),
        })
    }

    /// Applies `body(_, index, carried)` for each int32 `index` below `count`.
    pub fn for_loop(
        &mut self,
        count: Value,
        initial: &[Value],
        mut body: impl FnMut(&mut Builder, Value, &[Value]) -> Result<Values>,
    ) -> Result<Values> {
        let initial = [&[self.emit(0)?], initial].concat();
        let results = self.while_loop(
            &initial,
            |b, carried| b.emit(carried[0].less(count)),
            |b, carried| {
                let mut next = body(b, carried[0], &carried[1..])?;
                next.insert(0, b.emit(carried[0] + 1)?);
                Ok(next)
            },
        )?;
        Ok(results[1..].into())
    }

    /// [`while_loop`](Self::while_loop) with one closure for both regions.
    ///
    /// The regions see types, never the first trip's values. The body is built again until its arguments' types cover
    /// all that it yields, and a value that it hands on unchanged is not carried at all.
    pub fn loop_from_parts(
        &mut self,
        initial: &[Value],
        mut part: impl FnMut(&mut Builder, LoopPart, &[Value]) -> Result<Values>,
    ) -> Result<Values> {
        let start = |&value: &Value| match self.ty(value) {
            Type { kind: Kind::Opaque(_), .. } => Carried::Invariant,
            ty => Carried::Varying { ty: ty.clone(), may_settle: true },
        };
        let mut states: Vec<Carried> = initial.iter().map(start).collect();
        loop {
            let types = || states.iter().filter_map(Carried::ty).cloned();
            let mut next_states = Vec::new();
            let body = self.new_region(types(), |b, arguments| {
                let given = interleave(&states, initial, arguments);
                let yielded = part(b, LoopPart::Body, &given)?;
                ensure!(yielded.len() == given.len(), "a loop carries {} values, not {}", given.len(), yielded.len());
                for (state, (&given, &yielded)) in states.iter().zip(given.iter().zip(&yielded)) {
                    next_states.push(state.after(b.ty(given), b.ty(yielded), given == yielded)?);
                }
                Ok(varying(&states, &yielded))
            })?;
            if next_states != states {
                self.graph.clear_region(body);
                states = next_states;
                continue;
            }
            let test = self
                .new_region(types(), |b, arguments| part(b, LoopPart::Test, &interleave(&states, initial, arguments)));
            let test = test.inspect_err(|_| self.graph.clear_region(body))?;
            let results = self.own_regions(While {}.into(), &varying(&states, initial), [test, body])?;
            return Ok(interleave(&states, initial, &results));
        }
    }

    fn own_regions(&mut self, op: crate::Op, operands: &[Value], regions: [Region; 2]) -> Result<Values> {
        let node = self.node(op, operands, &regions);
        let node = node.inspect_err(|_| regions.into_iter().for_each(|region| self.graph.clear_region(region)))?;
        Ok(self.results(node).into())
    }
}

impl Carried {
    fn ty(&self) -> Option<&Type> {
        if let Self::Varying { ty, .. } = self { Some(ty) } else { None }
    }

    /// What is known once the body has made a `yielded` value of a `given` one.
    fn after(&self, given: &Type, yielded: &Type, is_unchanged: bool) -> Result<Self> {
        let may_settle = match self {
            Self::Invariant | Self::Varying { may_settle: true, .. } if is_unchanged => return Ok(Self::Invariant),
            Self::Invariant => false,
            Self::Varying { may_settle, .. } => *may_settle,
        };
        let ty = self.ty().unwrap_or(given).join(yielded);
        let ty = ty.ok_or_else(|| Error::new(format!("a loop can't carry both {given} and {yielded} in one value")))?;
        Ok(Self::Varying { ty, may_settle })
    }
}

fn varying(states: &[Carried], values: &[Value]) -> Values {
    states.iter().zip(values).filter(|(state, _)| state.ty().is_some()).map(|(_, &value)| value).collect()
}

/// All of a loop's values: the `initial` one where it is invariant, else the next of `varying`.
fn interleave(states: &[Carried], initial: &[Value], varying: &[Value]) -> Values {
    let mut varying = varying.iter().copied();
    states.iter().zip(initial).map(|(state, &value)| state.ty().and_then(|_| varying.next()).unwrap_or(value)).collect()
}
