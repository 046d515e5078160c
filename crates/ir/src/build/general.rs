//! XLA's general forms of products, padding and convolution, which several formats spell.

use itertools::Itertools;

use super::Builder;
use crate::ops::*;
use crate::{Result, Value, ensure};

/// Which axes of a convolution's tensors play which part.
#[derive(Debug, Clone)]
pub struct ConvolutionAxes {
    /// The batch, the spatial axes, the channels.
    pub input: Vec<usize>,
    /// The window's axes, the input channels, the output channels.
    pub filter: Vec<usize>,
    /// The batch, the spatial axes, the channels.
    pub output: Vec<usize>,
}

/// The axes below `rank` that `named` leaves out. It must not repeat or exceed them.
pub fn other_axes(rank: usize, named: &[usize]) -> Result<Vec<usize>> {
    ensure!(
        named.iter().all_unique() && named.iter().all(|&axis| axis < rank),
        "{named:?} are not axes of rank {rank}"
    );
    let named = named.iter().sorted().collect_vec();
    Ok((0..rank).filter(|axis| named.binary_search(&axis).is_err()).collect())
}

impl Builder<'_> {
    /// Makes axis `i` of `x` axis `places[i]`.
    pub fn put_axes(&mut self, x: Value, places: &[usize]) -> Result<Value> {
        other_axes(places.len(), places)?;
        self.transpose(x, (0..places.len()).sorted_by_key(|&axis| places[axis]))
    }

    /// Sums products over the `contracted` axes of each operand. The result has the `batch` axes, and then the
    /// remaining ones of each operand.
    pub fn dot_general(
        &mut self,
        operands: [Value; 2],
        batch: [Vec<usize>; 2],
        contracted: [Vec<usize>; 2],
    ) -> Result<Value> {
        ensure!(
            batch[0].len() == batch[1].len() && contracted[0].len() == contracted[1].len(),
            "the axes don't pair up"
        );
        let letters = ('a'..='z').chain('A'..='Z').collect_vec();
        let (mut next, mut result) = (batch[0].len() + contracted[0].len(), (0..batch[0].len()).collect_vec());
        let mut terms = Vec::new();
        for side in 0..2 {
            let shared = [&batch[side][..], &contracted[side]].concat();
            let free = other_axes(self.known_rank(operands[side])?, &shared)?;
            let labels = (0..shared.len()).chain(next..).zip(shared.iter().chain(&free));
            terms.push(labels.sorted_by_key(|&(_, axis)| axis).map(|(label, _)| label).collect_vec());
            result.extend(next..next + free.len());
            next += free.len();
        }
        ensure!(next <= letters.len(), "a product can't have {next} axes");
        let spell = |labels: &[usize]| labels.iter().map(|&label| letters[label]).collect::<String>();
        self.einsum(&format!("{},{}->{}", spell(&terms[0]), spell(&terms[1]), spell(&result)), &operands)
    }

    /// Puts copies of the scalar `value` before, after and between the elements on each axis. A negative amount crops.
    pub fn pad_general(
        &mut self,
        x: Value,
        value: Value,
        before: &[i64],
        after: &[i64],
        between: &[usize],
    ) -> Result<Value> {
        ensure!(before.len() == between.len() && after.len() == between.len(), "the amounts must cover every axis");
        let x = self.apply(Dilate { factors: between.iter().map(|gap| gap + 1).collect() }, &[x, value])?;
        let x = self.pad(x, before.iter().zip(after).map(|(&before, &after)| [before.max(0), after.max(0)]), value)?;
        let begin = before.iter().map(|&amount| amount.min(0).saturating_neg()).collect_vec();
        let end = after.iter().map(|&amount| if amount < 0 { amount } else { Slice::END }).collect_vec();
        self.slice(x, begin, end, vec![1; between.len()])
    }

    /// A grouped convolution whose input is first spread out by `spacing` and then padded or cropped.
    pub fn conv_general(
        &mut self,
        [x, filter]: [Value; 2],
        axes: ConvolutionAxes,
        padding: &[[i64; 2]],
        spacing: &[usize],
        strides: Vec<usize>,
        dilations: Vec<usize>,
    ) -> Result<Value> {
        let (x, filter) = (self.transpose(x, axes.input)?, self.transpose(filter, axes.filter)?);
        if spacing.iter().any(|&step| step > 1)
            && strides.iter().chain(&dilations).all(|&step| step == 1)
            && let Some(y) = self.as_transposed([x, filter], padding, spacing)
        {
            return self.put_axes(y?, &axes.output);
        }
        let zero = self.zero(self.dtype(x))?;
        let [before, after] =
            [0, 1].map(|side| [0].into_iter().chain(padding.iter().map(|both| both[side])).chain([0]).collect_vec());
        let between = [0].into_iter().chain(spacing.iter().map(|step| step.saturating_sub(1))).chain([0]).collect_vec();
        let x = self.pad_general(x, zero, &before, &after, &between)?;
        let (layout, padding, activation) = (FilterLayout::WindowInOut, Padding::Valid, Activation::None);
        let y = self.apply(Conv { layout, strides, dilations, padding, activation }, &[x, filter, zero])?;
        self.put_axes(y, &axes.output)
    }

    /// A convolution of a spread-out input as the transposed convolution that it is, if it is a plain one.
    fn as_transposed(
        &mut self,
        [x, filter]: [Value; 2],
        padding: &[[i64; 2]],
        spacing: &[usize],
    ) -> Option<Result<Value>> {
        let (count, window) = (spacing.len(), self.sizes(filter)?);
        let is_grouped = self.size(x, count + 1)? != *window.get(count)?;
        crate::require!(self.dtype(x).is_float() && !is_grouped && window.len() == count + 2 && padding.len() == count);
        let (mut shape, mut amounts) = (vec![x.size(0)], Vec::new());
        for (axis, (&[before, after], &step)) in padding.iter().zip(spacing).enumerate() {
            crate::require!(
                [window[axis] as i64, step as i64, before, after].iter().all(|&n| i32::try_from(n).is_ok())
            );
            let (reach, step) = (window[axis] as i64 - 1, step as i64);
            crate::require!(after - reach < step);
            amounts.push([usize::try_from(reach - before).ok()?, (reach - after).max(0) as usize]);
            shape.push((x.size(axis + 1) - 1) * step + (1 + before + after - reach));
        }
        shape.push(window[count + 1].into());
        let (layout, padding, activation) = (FilterLayout::WindowInOut, Padding::Explicit(amounts), Activation::None);
        let op = ConvTranspose { layout, strides: spacing.into(), dilations: vec![1; count], padding, activation };
        let build = || {
            let operands = [x, self.reverse(filter, 0..count)?, self.zero(self.dtype(x))?, self.vector(shape)?];
            self.apply(op, &operands)
        };
        Some(build())
    }
}
