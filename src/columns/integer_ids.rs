//! Integer ids, which are compared 64 at a time in their own type.

use std::ops::Range;

use arrow_array::ArrowNativeTypeOp;
use arrow_buffer::ScalarBuffer;
use fearless_simd::{Level, dispatch};
use prefetch_index::prefetch_index;

use super::ids::{Ids, Key, KeyRange, Selection};
use crate::mask::{for_each_bit, mask_of};

pub struct Integers<T: Integer>(pub ScalarBuffer<T>);

pub trait Integer: ArrowNativeTypeOp + Into<i128> + TryFrom<i128> {}

impl<T: ArrowNativeTypeOp + Into<i128> + TryFrom<i128>> Integer for T {}

const LOOK_AHEAD: usize = 1024;

/// The integer whose key is zero.
const LEAST: i128 = i64::MIN as i128;

#[inline(always)]
fn key_of(id: impl Integer) -> Key {
    (id.into() - LEAST) as Key
}

/// The least and the greatest id of that type in `range`, if there is any.
fn ends<T: Integer>(KeyRange { first, width }: KeyRange) -> Option<(T, T)> {
    let [low, high] = [first, first + width].map(|key| key.min(Key::MAX / 4) as i128 + LEAST);
    let low = T::try_from(low.max(T::MIN_TOTAL_ORDER.into())).ok()?;
    Some((low, T::try_from(high.min(T::MAX_TOTAL_ORDER.into())).ok()?))
}

/// Up to 64 ids, with the last repeated after them, and a bit for each that is real.
#[inline(always)]
fn padded<T: Integer>(ids: &[T]) -> ([T; 64], u64) {
    if let Some(&whole) = ids.first_chunk() {
        return (whole, u64::MAX);
    }
    (std::array::from_fn(|at| ids[at.min(ids.len() - 1)]), !(u64::MAX << ids.len()))
}

impl<T: Integer> Ids for Integers<T> {
    #[inline(always)]
    fn key(&self, index: usize) -> Key {
        key_of(self.0[index])
    }

    fn changes(&self, Range { start, end }: Range<usize>, changes: &mut Vec<u32>) -> bool {
        let mut falls = 0;
        dispatch!(Level::new(), _ => for first in (start + 1..end).step_by(64) {
            let ((ids, real), (before, _)) = (padded(&self.0[first..end]), padded(&self.0[first - 1..end]));
            match mask_of(|at| ids[at] != before[at]) & real {
                0 => continue,
                u64::MAX => changes.extend(first as u32..first as u32 + 64),
                some => for_each_bit(some, |at| changes.push((first + at) as u32)),
            }
            falls |= mask_of(|at| ids[at] < before[at]) & real;
        });
        falls == 0
    }

    fn select(&self, indices: Range<usize>, range: KeyRange, selected: &mut Selection) -> usize {
        let Some((low, high)) = ends::<T>(range) else { return 0 };
        dispatch!(Level::new(), _ => {
            let mut count = 0;
            for first in indices.clone().step_by(64) {
                let own = &self.0[first..indices.end];
                // The loop over the bits ends unforeseen, which stops the processor's own reading ahead.
                (0..64).step_by(8).for_each(|at| prefetch_index(&self.0[..], first + LOOK_AHEAD + at));
                let (ids, real) = padded(own);
                for_each_bit(mask_of(|at| (low <= ids[at]) & (ids[at] <= high)) & real, |at| {
                    selected.keys[count % Selection::ROWS] = key_of(own[at]);
                    selected.indices[count % Selection::ROWS] = (first + at) as u32;
                    count += 1;
                });
            }
            count
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::ids::is_whole;
    use super::*;

    /// With the trait's own loops.
    struct Plain<'a>(&'a dyn Ids);

    impl Ids for Plain<'_> {
        fn key(&self, index: usize) -> Key {
            self.0.key(index)
        }
    }

    fn agrees_with_plain_loops<T: Integer>(choices: &[T]) {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let count = random.usize(1..300);
            let mut ids =
                Vec::from_iter((0..count).map(|_| choices[random.usize(..choices.len())]));
            if random.bool() {
                ids.sort_by_key(|&id| key_of(id));
            }
            let (ids, indices) = (Integers(ids.into()), random.usize(..count)..count);
            let mut key = || {
                let near = key_of(choices[random.usize(..choices.len())]);
                [0, near.saturating_sub(1), near, near + 1, Key::MAX][random.usize(..5)]
            };
            let (a, b) = (key(), key());
            let range = KeyRange { first: a.min(b), width: a.abs_diff(b) };
            let outcome = |ids: &dyn Ids| {
                let (mut changes, mut own) = (Vec::new(), Selection::default());
                let rising = ids.changes(indices.clone(), &mut changes);
                let count = ids.select(indices.clone(), range, &mut own);
                (changes, rising, own.keys[..count].to_vec(), own.indices[..count].to_vec())
            };
            assert_eq!(outcome(&ids), outcome(&Plain(&ids)));
        }
    }

    #[test]
    fn every_type_agrees_with_plain_loops() {
        agrees_with_plain_loops(&[i64::MIN, -1, 0, 7, i64::MAX]);
        agrees_with_plain_loops(&[0, 7, 1 << 63, u64::MAX]);
        agrees_with_plain_loops(&[i8::MIN, 0, i8::MAX]);
        agrees_with_plain_loops(&Vec::from_iter(0..u16::MAX));
    }

    #[test]
    fn keys_sort_as_the_integers_do() {
        let keys = [i64::MIN, -1, 0, 255, i64::MAX].map(key_of);
        assert!(keys.iter().all(|&key| is_whole(key)));
        assert!(keys.is_sorted_by(|a, b| a < b));
    }
}
