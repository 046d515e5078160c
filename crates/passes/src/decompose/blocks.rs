//! `SpaceToBatch` and `BatchToSpace` as reshapes and a transposition.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Expr, Result, Value};

use super::product;

/// The one of the two operators that `kind` names, on its operands.
pub fn move_blocks(b: &mut Builder, kind: OpKind, [x, block, amounts]: [Value; 3]) -> Result<Value> {
    let (mut blocks, mut margins) = (Vec::new(), Vec::new());
    for axis in 0..b.known_size(block, 0)? {
        let row = b.element(amounts, axis)?;
        blocks.push(int32_element(b, block, axis)?);
        margins.push([int32_element(b, row, 0)?, int32_element(b, row, 1)?]);
    }
    if kind == OpKind::SpaceToBatch {
        space_to_batch(b, x, &blocks, margins)
    } else {
        batch_to_space(b, x, &blocks, margins)
    }
}

fn int32_element(b: &mut Builder, vector: Value, index: usize) -> Result<Expr> {
    let element = b.element(vector, index)?;
    Ok(b.splat(element).map_or(element.cast(DType::I32), |number| Expr::Int(number as i64)))
}

fn space_to_batch(b: &mut Builder, x: Value, blocks: &[Expr], margins: Vec<[Expr; 2]>) -> Result<Value> {
    let (count, mut amounts) = (blocks.len(), vec![[0, 0].map(Expr::from); b.known_rank(x)?]);
    amounts.splice(1..=count, margins);
    let zero = b.zero(b.dtype(x))?;
    let x = b.pad(x, amounts, zero)?;
    let sizes = b.size_exprs(x)?;
    let (batch, rest) = (sizes[0].clone(), &sizes[count + 1..]);
    let tiles = sizes[1..].iter().zip(blocks).map(|(size, block)| size.clone().floor_div(block.clone())).collect_vec();
    let cut = [batch.clone()].into_iter().chain(tiles.iter().interleave(blocks).cloned()).chain([product(rest)]);
    let x = b.reshape(x, cut.collect_vec())?;
    let order = (0..count).map(|axis| 2 * axis + 2).chain([0]).chain((0..=count).map(|axis| 2 * axis + 1));
    let x = b.transpose(x, order)?;
    b.reshape(x, [&[batch * product(blocks)], &tiles[..], rest].concat())
}

fn batch_to_space(b: &mut Builder, x: Value, blocks: &[Expr], margins: Vec<[Expr; 2]>) -> Result<Value> {
    let (count, sizes) = (blocks.len(), b.size_exprs(x)?);
    let (batch, (tiles, rest)) = ([sizes[0].clone().floor_div(product(blocks))], sizes[1..].split_at(count));
    let x = b.reshape(x, [blocks, &batch, tiles, &[product(rest)]].concat())?;
    let order = [count].into_iter().chain((0..count).flat_map(|axis| [count + 1 + axis, axis])).chain([2 * count + 1]);
    let x = b.transpose(x, order)?;
    let whole = tiles.iter().zip(blocks).map(|(tile, block)| tile.clone() * block.clone()).collect_vec();
    let x = b.reshape(x, [&batch, &whole[..], rest].concat())?;
    let (mut begin, mut end) = (vec![Expr::Int(0); sizes.len()], vec![Expr::Int(Slice::END); sizes.len()]);
    for (axis, ([before, after], size)) in margins.into_iter().zip(whole).enumerate() {
        (begin[axis + 1], end[axis + 1]) = (before, size - after);
    }
    b.slice(x, begin, end, vec![1; sizes.len()])
}
