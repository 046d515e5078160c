//! Kernels that trade blocks of an image for batch entries or channels.

use litemill_tensor::{Result, Sizes, Tensor};

use crate::check::{product, resized};
use crate::{block, pad, transpose, zeros};

/// `amounts` for the spatial axes, and none for the others.
fn on_all_axes(x: &Tensor, block: &[usize], amounts: &[[usize; 2]]) -> Result<Vec<[usize; 2]>> {
    let fits = block.len() < x.rank() && amounts.len() == block.len() && !block.contains(&0);
    ensure!(fits, "a block of {block:?} with amounts {amounts:?} does not fit shape {:?}", x.shape());
    let mut all = vec![[0, 0]; x.rank()];
    all[1..=block.len()].copy_from_slice(amounts);
    Ok(all)
}

/// TensorFlow's `SpaceToBatchND`.
pub fn space_to_batch(x: &Tensor, block: &[usize], amounts: &[[usize; 2]]) -> Result<Tensor> {
    let padded = pad(x, &on_all_axes(x, block, amounts)?, &zeros(x.dtype(), &[])?)?;
    let spatial = block.len();
    let mut shape = resized(padded.shape(), 0, x.shape()[0].saturating_mul(product(block)));
    let mut parted = vec![x.shape()[0]];
    for (size, &step) in shape[1..].iter_mut().zip(block) {
        ensure!(size.is_multiple_of(step), "a padded size of {size} is no multiple of the block's {step}");
        *size /= step;
        parted.extend([*size, step]);
    }
    parted.push(product(&shape[1 + spatial..]));
    let (within, across) = ((0..spatial).map(|axis| 2 + 2 * axis), (0..spatial).map(|axis| 1 + 2 * axis));
    let permutation: Vec<usize> = within.chain([0]).chain(across).chain([1 + 2 * spatial]).collect();
    transpose(&padded.reshaped(&parted)?, &permutation)?.reshaped(&shape)
}

/// TensorFlow's `BatchToSpaceND`.
pub fn batch_to_space(x: &Tensor, block_shape: &[usize], crops: &[[usize; 2]]) -> Result<Tensor> {
    let crops = on_all_axes(x, block_shape, crops)?;
    let (spatial, count) = (block_shape.len(), product(block_shape));
    ensure!(x.shape()[0].is_multiple_of(count), "a batch of {} is no multiple of {count}", x.shape()[0]);
    let mut shape = resized(x.shape(), 0, x.shape()[0] / count);
    let parted = [block_shape, &shape[..=spatial], &[product(&shape[1 + spatial..])]].concat();
    let interleaved = (0..spatial).flat_map(|axis| [spatial + 1 + axis, axis]);
    let permutation: Vec<usize> = [spatial].into_iter().chain(interleaved).chain([1 + 2 * spatial]).collect();
    shape[1..].iter_mut().zip(block_shape).for_each(|(size, &step)| *size = size.saturating_mul(step));
    let whole = transpose(&x.reshaped(&parted)?, &permutation)?.reshaped(&shape)?;

    for (size, &[before, after]) in shape.iter_mut().zip(&crops) {
        ensure!(before.saturating_add(after) <= *size, "cannot crop {before} and {after} from a size of {size}");
        *size -= before + after;
    }
    block(&whole, &crops.iter().map(|[before, _]| *before).collect::<Sizes>(), &shape)
}

pub(crate) fn image_sizes(x: &Tensor) -> Result<[usize; 4]> {
    let &[batch, height, width, channels] = x.shape() else { bail!("expected an image, found shape {:?}", x.shape()) };
    Ok([batch, height, width, channels])
}

/// Moves each square of `block` by `block` pixels into the channels of one.
pub fn space_to_depth(x: &Tensor, block: usize) -> Result<Tensor> {
    let [batch, height, width, channels] = image_sizes(x)?;
    let divides = block > 0 && height.is_multiple_of(block) && width.is_multiple_of(block);
    ensure!(divides, "blocks of {block} do not tile shape {:?}", x.shape());
    let (height, width) = (height / block, width / block);
    let parted = x.reshaped(&[batch, height, block, width, block, channels])?;
    transpose(&parted, &[0, 1, 3, 2, 4, 5])?.reshaped(&[batch, height, width, product(&[block, block, channels])])
}

/// The inverse of [`space_to_depth`].
pub fn depth_to_space(x: &Tensor, block: usize) -> Result<Tensor> {
    let [batch, height, width, channels] = image_sizes(x)?;
    let area = block.saturating_mul(block);
    ensure!(block > 0 && channels.is_multiple_of(area), "{channels} channels do not fill blocks of {block}");
    let parted = x.reshaped(&[batch, height, width, block, block, channels / area])?;
    let shape = [batch, height.saturating_mul(block), width.saturating_mul(block), channels / area];
    transpose(&parted, &[0, 1, 3, 2, 4, 5])?.reshaped(&shape)
}
