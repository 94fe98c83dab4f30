//! Objects laid out so that those to be scanned together lie together, and the scan itself.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::parallel;
use crate::space::Spot;

const LANES: usize = 8;

pub struct Crowd {
    /// Each goes on past the last object, so that vectors need no special end. A plane has no third.
    axes: [Vec<f64>; 3],
    /// Each object's place in the order of the ids.
    pub places: Vec<u32>,
}

/// Some of a crowd.
#[derive(Clone)]
pub struct Span {
    pub indices: Range<usize>,
    /// Whether all of them are known to be in range.
    pub is_inside: bool,
}

impl Crowd {
    pub fn new(spots: &[Spot], places: Vec<u32>, is_flat: bool) -> Self {
        const TASK: usize = 1 << 14;
        let mut axes =
            [true, true, !is_flat].map(|has| vec![0.0; usize::from(has) * (places.len() + LANES)]);
        let [xs, ys, zs] = &mut axes;
        let zs = zs.chunks_mut(TASK).chain(std::iter::repeat_with(Default::default));
        let parts = places.chunks(TASK).zip(xs.chunks_mut(TASK)).zip(ys.chunks_mut(TASK)).zip(zs);
        parallel::tasks(parts, |(((places, xs), ys), zs)| {
            for (at, &place) in places.iter().enumerate() {
                let Spot([x, y, z]) = spots[place as usize];
                (xs[at], ys[at]) = (x, y);
                zs.get_mut(at).into_iter().for_each(|own| *own = z);
            }
        });
        Self { axes, places }
    }

    pub fn is_flat(&self) -> bool {
        self.axes[2].is_empty()
    }

    #[inline(always)]
    pub fn spot(&self, index: usize) -> Spot {
        Spot([
            self.axes[0][index],
            self.axes[1][index],
            self.axes[2].get(index).copied().unwrap_or(0.0),
        ])
    }

    /// Eight at a time, tells `found` the first index and a bit for each that is at most `limit`
    /// apart from `spot`. It may lower the limit.
    #[inline(always)]
    pub fn scan<S: Simd>(
        &self,
        simd: S,
        Range { start, end }: Range<usize>,
        spot: Spot,
        limit: &mut f64,
        mut found: impl FnMut(usize, u64, &mut f64),
    ) {
        // Most spans fit one vector. To scan an empty one too is quicker than to guess which are.
        let mut first = start;
        loop {
            let own = !(u64::MAX << (end - first).min(LANES));
            found(first, self.aparts(simd, first, spot).simd_le(*limit).to_bitmask() & own, limit);
            first += LANES;
            if first >= end {
                break;
            }
        }
    }

    /// How far apart the nearest in `spans` is that is not on `spot` itself, or at most `limit`.
    #[inline(always)]
    pub fn least_apart<S: Simd>(&self, simd: S, spans: &[Span], spot: Spot, limit: f64) -> f64 {
        let (limit, mut least) = (f64x8::splat(simd, limit), f64x8::splat(simd, limit));
        let lanes = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        for Span { indices, .. } in spans {
            let mut first = indices.start;
            loop {
                let apart = self.aparts(simd, first, spot);
                let is_own = lanes.simd_lt((indices.end - first) as f64);
                least = least.min((apart.simd_gt(0.0) & is_own).select(apart, limit));
                first += LANES;
                if first >= indices.end {
                    break;
                }
            }
        }
        least.to_array().into_iter().fold(f64::INFINITY, |a, b| if a < b { a } else { b })
    }

    #[inline(always)]
    fn aparts<S: Simd>(&self, simd: S, first: usize, spot: Spot) -> f64x8<S> {
        let x = f64x8::from_slice(simd, &self.axes[0][first..first + LANES]) - spot.0[0];
        let y = f64x8::from_slice(simd, &self.axes[1][first..first + LANES]) - spot.0[1];
        if self.is_flat() {
            return x * x + y * y;
        }
        let z = f64x8::from_slice(simd, &self.axes[2][first..first + LANES]) - spot.0[2];
        x * x + y * y + z * z
    }
}

/// A stable counting sort: where each of the `count` keys begins and the last ends, and the order.
pub fn order_by(keys: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut order) = (vec![0; count + 1], vec![0; keys.len()]);
    keys.iter().for_each(|&key| starts[key as usize] += 1);
    let mut total = 0;
    for start in &mut starts {
        total += *start;
        *start = total;
    }
    for (index, &key) in keys.iter().enumerate().rev() {
        starts[key as usize] -= 1;
        order[starts[key as usize] as usize] = index as u32;
    }
    (starts, order)
}
