//! A k-d tree whose every node knows its box, so that whole nodes can be taken or passed over.

use std::ops::Range;

use super::{Spot, by_axis};
use crate::parallel;

const LEAF_SIZE: usize = 24;

#[derive(Clone, Copy)]
pub struct Item {
    pub spot: Spot,
    pub row: u32,
    /// For the caller to use.
    pub group: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Bounds {
    low: Spot,
    high: Spot,
}

impl Bounds {
    pub fn of(spot: Spot) -> Self {
        Self { low: spot, high: spot }
    }

    /// There must be spots.
    #[inline]
    pub fn around(spots: impl Iterator<Item = Spot>) -> Self {
        let pick = |a: Spot, b: Spot, wins: fn(f64, f64) -> bool| {
            Spot(by_axis(|axis| if wins(a.0[axis], b.0[axis]) { a.0[axis] } else { b.0[axis] }))
        };
        let nothing = Self { low: Spot([f64::MAX; 3]), high: Spot([f64::MIN; 3]) };
        spots.fold(nothing, |Self { low, high }, spot| Self {
            low: pick(low, spot, |a, b| a < b),
            high: pick(high, spot, |a, b| a > b),
        })
    }

    /// No spot of one box is less far apart from a spot of the other, even after rounding.
    #[inline(always)]
    pub fn nearest(&self, other: &Self) -> f64 {
        Spot(by_axis(|at| least(least(self.overhang(other, at), other.overhang(self, at)), 0.0)))
            .apart(Spot::default())
    }

    /// Nor is any farther.
    #[inline(always)]
    pub fn farthest(&self, other: &Self) -> f64 {
        Spot(by_axis(|at| least(-self.overhang(other, at), -other.overhang(self, at))))
            .apart(Spot::default())
    }

    #[inline(always)]
    fn overhang(&self, other: &Self, axis: usize) -> f64 {
        self.high.0[axis] - other.low.0[axis]
    }
}

/// `f64::min` spends instructions on NaN.
#[inline(always)]
fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// A node's place among the boxes, which lie depth first, and the items under it.
#[derive(Clone)]
pub struct Node {
    pub number: usize,
    pub items: Range<usize>,
    /// How many levels are below it.
    height: u32,
}

impl Node {
    #[inline(always)]
    pub fn children(&self) -> Option<[Node; 2]> {
        let (height, Range { start, end }) = (self.height.checked_sub(1)?, self.items.clone());
        let middle = start.midpoint(end);
        Some([
            Node { number: self.number + 1, items: start..middle, height },
            Node { number: self.number + (2 << height), items: middle..end, height },
        ])
    }
}

pub struct Tree<'a> {
    pub items: &'a [Item],
    pub boxes: Vec<Bounds>,
    pub root: Node,
}

impl<'a> Tree<'a> {
    /// There must be items. It changes their order.
    pub fn new(items: &'a mut [Item]) -> Self {
        let height = items.len().div_ceil(LEAF_SIZE).next_power_of_two().ilog2();
        let mut boxes = vec![Bounds::default(); (2 << height) - 1];
        split(items, &mut boxes);
        Self { root: Node { number: 0, items: 0..items.len(), height }, items, boxes }
    }

    /// By node, the least `value` of the items under it, which go by their index.
    pub fn least_under(&self, value: impl Fn(usize) -> u32) -> Vec<u32> {
        fn note(node: &Node, value: &impl Fn(usize) -> u32, least: &mut [u32]) -> u32 {
            least[node.number] = match node.children() {
                Some([a, b]) => note(&a, value, least).min(note(&b, value, least)),
                None => node.items.clone().map(value).fold(u32::MAX, u32::min),
            };
            least[node.number]
        }
        let mut least = vec![0; self.boxes.len()];
        note(&self.root, &value, &mut least);
        least
    }
}

fn split(items: &mut [Item], boxes: &mut [Bounds]) {
    let Some((own, below)) = boxes.split_first_mut() else { return };
    *own = Bounds::around(items.iter().map(|item| item.spot));
    if !below.is_empty() {
        let extent = |axis: &usize| own.high.0[*axis] - own.low.0[*axis];
        let axis = (0..3).max_by(|a, b| extent(a).total_cmp(&extent(b))).unwrap_or(0);
        let count = items.len();
        items.select_nth_unstable_by(count / 2, |a, b| a.spot.0[axis].total_cmp(&b.spot.0[axis]));
        let ((low, high), (left, right)) =
            (items.split_at_mut(count / 2), below.split_at_mut(below.len() / 2));
        parallel::both(count, || split(low, left), || split(high, right));
    }
}
