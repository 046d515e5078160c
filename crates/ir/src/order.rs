//! Topological order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use smallvec::SmallVec;

/// The items that must come before one.
pub type Needs = SmallVec<[usize; 4]>;

/// Orders `0..needs.len()` so that each comes after all it needs, and otherwise by their distinct `rank`s.
/// If there is no such order, the error is a member of a cycle.
pub fn topological(needs: &[Needs], rank: impl Fn(usize) -> usize) -> Result<Vec<usize>, usize> {
    // Files are mostly written in a valid order.
    if needs.iter().enumerate().all(|(user, needed)| needed.iter().all(|&item| rank(item) < rank(user))) {
        return Ok((0..needs.len()).sorted_unstable_by_key(|&item| rank(item)).collect());
    }
    let mut users = vec![Needs::new(); needs.len()];
    for (user, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|&item| users[item].push(user));
    }
    let mut waiting: Vec<_> = needs.iter().map(Needs::len).collect();
    let entry = |item| Reverse((rank(item), item));
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&item| waiting[item] == 0).map(entry).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some(Reverse((_, item))) = ready.pop() {
        order.push(item);
        for &user in &users[item] {
            waiting[user] -= 1;
            if waiting[user] == 0 {
                ready.push(entry(user));
            }
        }
    }

    let Some(mut stuck) = waiting.iter().position(|&count| count > 0) else { return Ok(order) };
    let mut is_visited = vec![false; needs.len()];
    while !std::mem::replace(&mut is_visited[stuck], true) {
        stuck = needs[stuck].iter().copied().find(|&item| waiting[item] > 0).unwrap_or(stuck);
    }
    Err(stuck)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(needs: &[&[usize]]) -> Result<Vec<usize>, usize> {
        topological(&needs.iter().map(|&needs| needs.into()).collect::<Vec<_>>(), |item| item)
    }

    #[test]
    fn independent_items_keep_their_order() {
        assert_eq!(order(&[&[2], &[], &[], &[]]), Ok(vec![1, 2, 0, 3]));
    }

    #[test]
    fn the_culprit_lies_on_the_cycle() {
        assert!(matches!(order(&[&[1], &[2], &[3], &[2]]), Err(2 | 3)));
    }
}
