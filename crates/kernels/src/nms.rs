//! Non-maximum suppression.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use litemill_tensor::{DType, Result, Tensor};

use crate::check::{filled, float_dtype};
use crate::wide::{load, store};

/// Which boxes [`nms`] keeps.
#[derive(Debug, Clone, Copy)]
pub struct Suppression {
    /// The most boxes to keep.
    pub limit: usize,
    /// A box that overlaps a kept one by more than this is dropped.
    pub iou_threshold: f32,
    /// A box must score more than this.
    pub score_threshold: f32,
    /// If positive, overlap lowers a box's score instead of dropping it.
    pub sigma: f32,
}

#[derive(PartialEq)]
struct Candidate {
    score: f32,
    index: usize,
    /// How many of the kept boxes its score already accounts for.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.score + 0.0).total_cmp(&(other.score + 0.0)).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The kept int32 indices of `[n, 4]` boxes and their scores, both padded with zeros to the limit, and their count.
pub fn nms(boxes: &Tensor, scores: &Tensor, suppression: Suppression) -> Result<[Tensor; 3]> {
    let Suppression { limit, iou_threshold, score_threshold, sigma } = suppression;
    float_dtype(boxes)?;
    let fits = scores.rank() == 1 && boxes.shape() == [scores.len(), 4];
    ensure!(fits, "boxes of shape {:?} do not fit scores of shape {:?}", boxes.shape(), scores.shape());
    let corners = load::<f32>(boxes)?;
    let (corners, _) = corners.as_chunks();

    let candidates =
        load(scores)?.into_iter().enumerate().map(|(index, score)| Candidate { score, index, compared: 0 });
    let mut queue: BinaryHeap<_> = candidates.filter(|candidate| candidate.score > score_threshold).collect();
    let mut kept: Vec<Candidate> = Vec::new();
    while let Some(next) = queue.pop().filter(|_| kept.len() < limit) {
        let mut overlaps =
            kept[next.compared..].iter().rev().map(|other| iou(corners[next.index], corners[other.index]));
        let score = if sigma > 0.0 {
            overlaps.fold(next.score, |score, overlap| score * libm::expf(-0.5 / sigma * overlap * overlap))
        } else if overlaps.any(|overlap| overlap > iou_threshold) {
            continue;
        } else {
            next.score
        };
        if score == next.score {
            kept.push(next);
        } else if score > score_threshold {
            queue.push(Candidate { score, compared: kept.len(), ..next });
        }
    }

    let (mut indices, mut kept_scores) = (filled(0, DType::I32, &[limit])?, filled(0.0, DType::F32, &[limit])?);
    for (at, candidate) in kept.iter().enumerate() {
        (indices[at], kept_scores[at]) = (candidate.index as i32, candidate.score);
    }
    Ok([
        Tensor::vector(indices),
        store(float_dtype(scores)?, &[limit], &kept_scores)?,
        Tensor::scalar(kept.len() as i32),
    ])
}

/// The intersection over the union of two boxes, each given by any two opposite corners.
fn iou(a: [f32; 4], b: [f32; 4]) -> f32 {
    let [a, b] = [a, b].map(|[y1, x1, y2, x2]| [y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)]);
    let area = |[top, left, bottom, right]: [f32; 4]| (bottom - top).max(0.0) * (right - left).max(0.0);
    if area(a) <= 0.0 || area(b) <= 0.0 {
        return 0.0;
    }
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared)
}
