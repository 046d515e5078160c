//! What raising one node works with: its operands and result types, and a builder.

use std::ops::{Deref, DerefMut};

use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, AttrValue, Builder, DType, Expr, Name, Node, Result, Type, Value, Values, ensure};

use crate::export::writer::type_attr;
use crate::registry::OpFacts;

/// One core node that is being raised. It is also the [`Builder`] for what the node becomes.
pub(super) struct Site<'a> {
    pub b: Builder<'a>,
    pub node: Node,
    pub operands: Values,
    /// The types of the node's results.
    pub types: Vec<Type>,
}

impl<'a> Deref for Site<'a> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.b
    }
}

impl DerefMut for Site<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.b
    }
}

pub(super) fn one(value: Result<Value>) -> Result<Values> {
    value.map(|value| Values::from_elem(value, 1))
}

pub(super) fn text(text: &str) -> Attr {
    Name::from(text).to_attr()
}

/// Adds one of TensorFlow's operators. Its `form` is its name, the attribute that holds each operand's type (`_` for
/// none), and after `->` the same for its results: `Cast SrcT -> DstT`.
pub(in crate::export) fn add_tf<'n>(
    b: &mut Builder,
    form: &'n str,
    operands: &[Value],
    attributes: impl IntoIterator<Item = (&'n str, Attr)>,
    types: Vec<Type>,
) -> Values {
    let (given, made) = form.split_once(" -> ").unwrap_or((form, "_"));
    let mut words = given.split(' ');
    let name = words.next().unwrap_or_default();
    let typed = words.zip(operands.iter().map(|&operand| b.ty(operand))).chain(made.split(' ').zip(&types));
    let typed = typed.filter(|(key, _)| *key != "_").map(|(key, ty)| (key, type_attr(ty)));
    // A handle is made by a stateful operator, but nothing has to wait for that.
    let has_effect = !operands.is_empty() && OpFacts::builtin(name).is_some_and(OpFacts::is_stateful);
    let op = Foreign { name: format!("tf.{name}").into(), attributes: typed.chain(attributes).collect(), has_effect };
    let node = b.foreign(op, operands, &[], types);
    b.results(node).into()
}

impl<'a> Site<'a> {
    pub fn new(b: Builder<'a>, node: Node) -> Self {
        let types = b.results(node).iter().map(|&result| b.ty(result).clone()).collect();
        Self { node, operands: b.operands(node).into(), types, b }
    }

    /// The first `N` operands, which inference has counted.
    pub fn take<const N: usize>(&self) -> [Value; N] {
        std::array::from_fn(|at| self.operands[at])
    }

    /// The operator that gives the node's results; see [`add_tf`].
    pub fn tf<'n>(
        &mut self,
        form: &'n str,
        operands: &[Value],
        attributes: impl IntoIterator<Item = (&'n str, Attr)>,
    ) -> Result<Values> {
        Ok(add_tf(&mut self.b, form, operands, attributes, self.types.clone()))
    }

    /// [`tf`](Self::tf) on the node's own operands.
    pub fn direct<'n>(
        &mut self,
        form: &'n str,
        attributes: impl IntoIterator<Item = (&'n str, Attr)>,
    ) -> Result<Values> {
        self.tf(form, &self.operands.clone(), attributes)
    }

    /// The node's one result as a formula of core operators.
    pub fn formula(&mut self, formula: impl Into<Expr>) -> Result<Values> {
        one(self.b.emit(formula))
    }

    /// Integers of one type that TensorFlow takes for indices.
    pub fn indices<const N: usize>(&mut self, mut values: [Value; N]) -> Result<[Value; N]> {
        let is_narrow = |&value: &Value| self.dtype(value) == DType::I32 || self.dtype(value).size() < 4;
        let dtype = if values.iter().all(is_narrow) { DType::I32 } else { DType::I64 };
        for value in &mut values {
            *value = self.b.cast(*value, dtype)?;
        }
        Ok(values)
    }

    /// Fails if the first operand has more axes than the kernel takes.
    pub fn up_to_rank(&self, limit: usize) -> Result<()> {
        ensure!(self.rank(self.operands[0]) <= Some(limit), "TensorFlow's kernel for it takes at most {limit} axes");
        Ok(())
    }
}
