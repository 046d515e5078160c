//! Blocks of a tensor, in which a checkpoint stores partitioned and very large variables.

use std::ops::Range;

use litemill_tensor::element_count;

use crate::proto::TensorSliceProto;

/// A range of positions on each axis.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block(pub Vec<Range<usize>>);

impl Block {
    pub fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&size| 0..size).collect())
    }

    /// The block that `slice` describes, if it lies within `shape`.
    pub fn stored(slice: &TensorSliceProto, shape: &[usize]) -> Option<Self> {
        let range = |start: i64, length: i64| Some((start.try_into().ok()?, length.try_into().ok()?));
        let extents = slice.extent.iter().map(|extent| extent.length.and_then(|length| range(extent.start, length)));
        Self::within(extents.collect(), shape)
    }

    /// Reads a description such as `200 7 67,67:-`, if the shape that it begins with is `shape`.
    pub fn parse(description: &str, shape: &[usize]) -> Option<Self> {
        let (sizes, extents) = description.rsplit_once(' ')?;
        let extent = |extent: &str| match extent.split_once(',') {
            Some((start, length)) => Some(Some((start.parse().ok()?, length.parse().ok()?))),
            None => (extent == "-").then_some(None),
        };
        let has_shape = sizes.split(' ').map(|size| size.parse().ok()).eq(shape.iter().copied().map(Some));
        Self::within(extents.split(':').map(extent).collect::<Option<_>>()?, shape).filter(|_| has_shape)
    }

    /// `extents` are starts and lengths, or nothing for a whole axis.
    fn within(extents: Vec<Option<(usize, usize)>>, shape: &[usize]) -> Option<Self> {
        let ranges = extents.iter().zip(shape).map(|(extent, &size)| {
            let (start, length) = extent.unwrap_or((0, size));
            start.checked_add(length).filter(|&end| end <= size).map(|end| start..end)
        });
        ranges.collect::<Option<_>>().filter(|_| extents.len() == shape.len()).map(Self)
    }

    pub fn shape(&self) -> Vec<usize> {
        self.0.iter().map(Range::len).collect()
    }

    pub fn element_count(&self) -> usize {
        element_count(&self.shape()).unwrap_or(usize::MAX)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect())
    }

    /// Copies what the blocks `from` and `self` have in common, from the elements of one to those of the other.
    /// Each element is `width` items long.
    pub fn copy_from<T: Clone>(&self, target: &mut [T], from: &Self, source: &[T], width: usize) {
        let common = self.intersection(from);
        let (count, row) = (common.element_count(), common.0.last().map_or(1, Range::len));
        for first in (0..count).step_by(row.max(1)) {
            let offset = |block: &Self| {
                let (mut rest, mut stride, mut offset) = (first, width, 0);
                for (part, whole) in common.0.iter().zip(&block.0).rev() {
                    offset += (part.start - whole.start + rest % part.len()) * stride;
                    (rest, stride) = (rest / part.len(), stride * whole.len());
                }
                offset
            };
            target[offset(self)..][..row * width].clone_from_slice(&source[offset(from)..][..row * width]);
        }
    }
}

/// The key in the index of one `slice` of the tensor `name`.
pub fn key(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = [&[0], name.as_bytes(), &[0, 1]].concat();
    match slice.extent.len() {
        0 => key.push(0),
        rank => key.extend([1, rank as u8]),
    }
    for extent in &slice.extent {
        push_ordered(extent.start, &mut key);
        push_ordered(extent.length.unwrap_or(-1), &mut key);
    }
    key
}

/// Appends a code that sorts as the number does: seven bits to a byte, behind the byte count in unary.
fn push_ordered(number: i64, key: &mut Vec<u8>) {
    let magnitude = if number < 0 { !number } else { number };
    let length = (i64::BITS - magnitude.leading_zeros()) as usize / 7 + 1;
    let count = ((1i128 << length) - 1) << (7 * length);
    key.extend(&(i128::from(number) ^ count).to_be_bytes()[size_of::<i128>() - length..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordered_codes_grow_by_seven_bits() {
        let cases: [(i64, &[u8]); 5] =
            [(-1, &[0x7f]), (63, &[0xbf]), (64, &[0xc0, 0x40]), (8191, &[0xdf, 0xff]), (8192, &[0xe0, 0x20, 0])];
        for (number, expected) in cases {
            let mut key = Vec::new();
            push_ordered(number, &mut key);
            assert_eq!(key, expected);
        }
    }

    #[test]
    fn only_the_overlap_is_copied() {
        let wanted = Block::parse("3 4 1,2:-", &[3, 4]).unwrap();
        let mut target = [0; 8];
        wanted.copy_from(&mut target, &Block(vec![0..3, 1..3]), &[1, 2, 3, 4, 5, 6], 1);
        assert_eq!(target, [0, 3, 4, 0, 0, 5, 6, 0]);
        assert_eq!(Block::parse("3 4 2,2:-", &[3, 4]), None);
    }
}
