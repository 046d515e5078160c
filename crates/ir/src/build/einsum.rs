//! Einstein summation as transposes, reshapes and at most one matrix product.

use itertools::Itertools;

use super::{Builder, Expr};
use crate::ops::Reduction;
use crate::{Result, Value, bail, ensure, exprs};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Named(char),
    /// An axis under `...`, counted from the last of them.
    Broadcast(usize),
}

/// A value with a label for each axis.
#[derive(Clone)]
struct Term {
    value: Value,
    labels: Vec<Label>,
}

impl Term {
    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn sizes(&self, labels: &[Label]) -> Vec<Expr> {
        labels.iter().filter_map(|label| self.axis(label)).map(|axis| self.value.size(axis)).collect()
    }

    fn labels_where(&self, test: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(test).collect()
    }
}

/// The labels that `text` spells, with `...` standing for `spare` axes.
fn labels(text: &str, spare: usize) -> Vec<Label> {
    let (before, after, spare) = text.split_once("...").map_or((text, "", 0), |(before, after)| (before, after, spare));
    let broadcast = (0..spare).rev().map(Label::Broadcast);
    before.chars().map(Label::Named).chain(broadcast).chain(after.chars().map(Label::Named)).collect()
}

impl Builder<'_> {
    /// Evaluates an `equation` such as `...ij,jk->...ik` on one or two operands.
    pub fn einsum(&mut self, equation: &str, operands: &[Value]) -> Result<Value> {
        let equation: String = equation.split_whitespace().collect();
        let Some((inputs, output)) = equation.split_once("->") else { bail!("the equation `{equation}` has no `->`") };
        ensure!(inputs.split(',').count() == operands.len(), "`{equation}` is not for {} operands", operands.len());
        let (mut terms, mut most_spare) = (Vec::new(), 0);
        for (text, &value) in inputs.split(',').zip(operands) {
            let named = labels(text, 0).len();
            let spare = if text.contains("...") { self.known_rank(value)?.saturating_sub(named) } else { 0 };
            most_spare = spare.max(most_spare);
            let term = Term { value: self.with_rank(value, named + spare)?, labels: labels(text, spare) };
            terms.push(self.take_diagonals(term)?);
        }
        let output = labels(output, most_spare);
        let result = match &terms[..] {
            [x] => self.sum_others(x, &output)?,
            [x, y] => {
                let x = self.sum_others(x, &[&output[..], &y.labels].concat())?;
                let y = self.sum_others(y, &[&output[..], &x.labels].concat())?;
                self.contract(x, y, &output)?
            }
            _ => bail!("an einsum has one or two operands"),
        };
        ensure!(
            output.iter().all(|label| result.labels.contains(label)),
            "`{equation}` has a label only in its output"
        );
        self.spread_diagonals(&result, &output)
    }

    /// Orders the axes of `term` as `order` does, and adds one of size 1 for each label that it lacks.
    fn arrange(&mut self, term: &Term, order: &[Label]) -> Result<Value> {
        let ordered = self.transpose(term.value, order.iter().filter_map(|label| term.axis(label)))?;
        self.expand_dims(ordered, order.iter().positions(|label| term.axis(label).is_none()))
    }

    /// Leaves one axis for each label that `term` repeats.
    fn take_diagonals(&mut self, mut term: Term) -> Result<Term> {
        while let Some((first, second)) =
            (0..term.labels.len()).tuple_combinations().find(|&(a, b)| term.labels[a] == term.labels[b])
        {
            let (x, size) = (term.value, term.value.size(first));
            let others = (0..term.labels.len()).filter(|axis| ![first, second].contains(axis)).collect_vec();
            let moved = self.transpose(x, others.iter().copied().chain([first, second]))?;
            let shape = others.iter().map(|&axis| x.size(axis)).chain([size.clone() * size.clone()]);
            let (flat, steps) = (self.reshape(moved, shape.collect_vec())?, self.iota(size.clone())?);
            let diagonal = self.emit(steps * (size + 1))?;
            let labels = others.iter().chain([&first]).map(|&axis| term.labels[axis]).collect();
            term = Term { value: self.gather(flat, diagonal, others.len())?, labels };
        }
        Ok(term)
    }

    /// Orders `term` as `output`, with zeros off the diagonal of each label that `output` repeats.
    fn spread_diagonals(&mut self, term: &Term, output: &[Label]) -> Result<Value> {
        let value = self.arrange(term, &output.iter().copied().unique().collect_vec())?;
        let first = |axis: usize| output.iter().position(|&label| label == output[axis]).unwrap_or(axis);
        let repeats = (0..output.len()).filter(|&axis| first(axis) != axis).collect_vec();
        let mut value = self.expand_dims(value, repeats.clone())?;
        for axis in repeats {
            let steps = self.iota(value.size(first(axis)))?;
            let mut along = |axis: usize| self.expand_dims(steps, 1..output.len() - axis);
            let is_diagonal = along(first(axis))?.equal(along(axis)?);
            value = self.emit(is_diagonal.select(value, 0))?;
        }
        Ok(value)
    }

    fn sum_others(&mut self, term: &Term, kept: &[Label]) -> Result<Term> {
        let axes = term.labels.iter().positions(|label| !kept.contains(label));
        let value = self.reduce(Reduction::Sum, term.value, axes, false)?;
        Ok(Term { value, labels: term.labels_where(|label| kept.contains(label)) })
    }

    fn contract(&mut self, x: Term, y: Term, output: &[Label]) -> Result<Term> {
        let summed = x.labels_where(|label| !output.contains(label));
        if summed.is_empty() {
            let labels = output.iter().copied().unique().collect_vec();
            let product = self.arrange(&x, &labels)? * self.arrange(&y, &labels)?;
            return Ok(Term { value: self.emit(product)?, labels });
        }
        // Weights go on the right. Otherwise the output's last axis does, which often saves transposing the product.
        let ends_in_x = output.last().is_some_and(|last| y.axis(last).is_none());
        let swap = !self.is_const(y.value) && (self.is_const(x.value) || ends_in_x);
        let (x, y) = if swap { (y, x) } else { (x, y) };
        let batch =
            output.iter().copied().filter(|label| x.axis(label).and(y.axis(label)).is_some()).unique().collect_vec();
        let (rows, columns) =
            (x.labels_where(|label| y.axis(label).is_none()), y.labels_where(|label| x.axis(label).is_none()));
        // Without batch axes, the rows can stay apart: the right matrix broadcasts over them.
        let row_sizes =
            if batch.is_empty() && !rows.is_empty() { x.sizes(&rows) } else { exprs![Expr::product(x.sizes(&rows))] };
        let left = self.arrange(&x, &[&batch[..], &rows, &summed].concat())?;
        let left =
            self.reshape(left, [x.sizes(&batch), row_sizes, exprs![Expr::product(x.sizes(&summed))]].concat())?;
        let right = self.arrange(&y, &[&batch[..], &summed, &columns].concat())?;
        let matrix = exprs![Expr::product(y.sizes(&summed)), Expr::product(y.sizes(&columns))];
        let right = self.reshape(right, [y.sizes(&batch), matrix].concat())?;
        let product = self.matmul(left, right)?;
        let shape = [(0..batch.len()).map(|axis| product.size(axis)).collect(), x.sizes(&rows), y.sizes(&columns)];
        Ok(Term { value: self.reshape(product, shape.concat())?, labels: [batch, rows, columns].concat() })
    }
}
