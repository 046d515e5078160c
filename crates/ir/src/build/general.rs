//! XLA's general forms of products, padding, convolution and gathering, which several formats spell.

use itertools::Itertools;

use super::{Builder, Expr};
use crate::ops::*;
use crate::{DType, Result, Value, ensure};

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

/// Which axes of a gather's tensors play which part.
#[derive(Debug, Clone)]
pub struct GatherAxes {
    /// The axes of the result that run within a slice.
    pub offset: Vec<usize>,
    /// The axes of a slice that have size one, and are dropped.
    pub collapsed: Vec<usize>,
    /// The operand's axis for each coordinate of an index.
    pub indexed: Vec<usize>,
    /// The axis of the indices that holds those coordinates. It may be one past the last.
    pub index_vector: usize,
}

/// The axes below `rank` that `named` leaves out. It must not repeat or exceed them.
fn other_axes(rank: usize, named: &[usize]) -> Result<Vec<usize>> {
    ensure!(
        named.iter().all_unique() && named.iter().all(|&axis| axis < rank),
        "{named:?} are not axes of rank {rank}"
    );
    Ok((0..rank).filter(|axis| !named.contains(axis)).collect())
}

impl Builder<'_> {
    /// Makes axis `i` of `x` axis `places[i]`.
    fn put_axes(&mut self, x: Value, places: &[usize]) -> Result<Value> {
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
        let zero = self.zero(self.dtype(x))?;
        let [before, after] =
            [0, 1].map(|side| [0].into_iter().chain(padding.iter().map(|both| both[side])).chain([0]).collect_vec());
        let between = [0].into_iter().chain(spacing.iter().map(|step| step.saturating_sub(1))).chain([0]).collect_vec();
        let x = self.pad_general(x, zero, &before, &after, &between)?;
        let (layout, padding, activation) = (FilterLayout::WindowInOut, Padding::Valid, Activation::None);
        let y = self.apply(Conv { layout, strides, dilations, padding, activation }, &[x, filter, zero])?;
        self.put_axes(y, &axes.output)
    }

    /// The slice of `sizes` at each of `indices`, which are clamped so that it fits.
    pub fn gather_general(&mut self, x: Value, indices: Value, sizes: &[Expr], axes: &GatherAxes) -> Result<Value> {
        let (rank, depth) = (self.known_rank(x)?, axes.indexed.len());
        ensure!(sizes.len() == rank, "a slice of {} axes does not fit rank {rank}", sizes.len());
        let (plain, kept) = (other_axes(rank, &axes.indexed)?, other_axes(rank, &axes.collapsed)?);
        let lacks_vector = axes.index_vector == self.known_rank(indices)?;
        let indices = self.expand_dims(indices, lacks_vector.then_some(axes.index_vector))?;
        let coordinates = self.unpack(indices, axes.index_vector, depth)?;
        let batch_rank = self.known_rank(indices)?.saturating_sub(1);

        // Each indexed axis adds one of its own to the positions, in which a slice runs.
        let mut batch = self.size_exprs(indices)?;
        ensure!(axes.index_vector < batch.len(), "the indices have no axis {}", axes.index_vector);
        batch.remove(axes.index_vector);
        let mut positions = self.full(DType::I32, 0.0, batch)?;
        for (done, (&axis, start)) in axes.indexed.iter().zip(coordinates).enumerate() {
            let room = (x.size(axis) - sizes[axis].clone()).cast(DType::I64);
            let start = self.emit(start.cast(DType::I64).minimum(room).maximum(0).cast(DType::I32))?;
            let (start, steps) =
                (self.expand_dims(start, batch_rank..=batch_rank + done)?, self.iota(sizes[axis].clone())?);
            let outer = self.expand_dims(positions, [batch_rank + done])?;
            positions = self.emit(if done == 0 { start + steps } else { outer * x.size(axis) + start + steps })?;
        }
        let order = [&axes.indexed[..], &plain].concat();
        let rows = self.transpose(x, order.clone())?;
        let row_count = Expr::product(axes.indexed.iter().map(|&axis| x.size(axis)));
        let rows = self.reshape(
            rows,
            [row_count.clone()].into_iter().chain(plain.iter().map(|&axis| x.size(axis))).collect_vec(),
        )?;
        let block = [row_count].into_iter().chain(plain.iter().map(|&axis| sizes[axis].clone())).collect_vec();
        let rows = self.dynamic_slice(rows, vec![0; block.len()], block)?;
        let slices = self.gather(rows, positions, 0)?;

        let slices =
            self.put_axes(slices, &(0..batch_rank).chain(order.iter().map(|axis| batch_rank + axis)).collect_vec())?;
        let slices = self.squeeze(slices, axes.collapsed.iter().map(|axis| batch_rank + axis))?;
        let batch_places = other_axes(batch_rank + kept.len(), &axes.offset)?;
        self.put_axes(slices, &[batch_places, axes.offset.clone()].concat())
    }
}
