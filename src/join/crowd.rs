//! Objects laid out so that those to be scanned together lie together, and the scan itself.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::parallel;
use crate::space::Spot;

const LANES: usize = 8;

/// Objects that are scanned in one step. Nearly all spans fit, so the loop is predicted well.
const STEP: usize = 2 * LANES;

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
            [true, true, !is_flat].map(|has| vec![0.0; usize::from(has) * (places.len() + STEP)]);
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

    /// A step at a time, tells `found` the first index and a bit for each that is at most `limit`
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
        // To scan an empty span too is quicker than to guess which are.
        let mut first = start;
        loop {
            let [low, high] = self.aparts(simd, first, spot);
            let bits =
                low.simd_le(*limit).to_bitmask() | high.simd_le(*limit).to_bitmask() << LANES;
            found(first, bits & !(u64::MAX << (end - first).min(STEP)), limit);
            first += STEP;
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
                let ([low, high], own) =
                    (self.aparts(simd, first, spot), (indices.end - first) as f64);
                let low = (low.simd_gt(0.0) & lanes.simd_lt(own)).select(low, limit);
                let high =
                    (high.simd_gt(0.0) & lanes.simd_lt(own - LANES as f64)).select(high, limit);
                least = least.min(low.min(high));
                first += STEP;
                if first >= indices.end {
                    break;
                }
            }
        }
        least.to_array().into_iter().fold(f64::INFINITY, |a, b| if a < b { a } else { b })
    }

    /// The index of the one object in `spans` that is within `limit`, besides the one in the place
    /// `itself`. None if there are more, or none. No branch depends on which it is.
    #[inline(always)]
    pub fn only_one<S: Simd>(
        &self,
        simd: S,
        spans: &[Span],
        spot: Spot,
        mut limit: f64,
        itself: Option<u32>,
    ) -> Option<usize> {
        let (mut count, mut lowest, mut highest) = (0, usize::MAX, 0);
        for span in spans {
            self.scan(
                simd,
                span.indices.clone(),
                spot,
                &mut limit,
                #[inline(always)]
                |first, bits, _| {
                    count += bits.count_ones();
                    let [low, high] = [bits.trailing_zeros(), (bits | 1).ilog2()];
                    lowest =
                        select_unpredictable(bits == 0, lowest, lowest.min(first + low as usize));
                    highest = select_unpredictable(
                        bits == 0,
                        highest,
                        highest.max(first + high as usize),
                    );
                },
            );
        }
        if count != 1 + u32::from(itself.is_some()) {
            return None;
        }
        let is_itself = |index: usize| Some(self.places[index]) == itself;
        let has_itself = is_itself(lowest) | is_itself(highest);
        (has_itself == itself.is_some()).then_some(select_unpredictable(
            is_itself(lowest),
            highest,
            lowest,
        ))
    }

    #[inline(always)]
    fn aparts<S: Simd>(&self, simd: S, first: usize, spot: Spot) -> [f64x8<S>; 2] {
        let ([x0, x1], [y0, y1]) =
            (self.squares(simd, 0, first, spot), self.squares(simd, 1, first, spot));
        if self.is_flat() {
            return [x0 + y0, x1 + y1];
        }
        let [z0, z1] = self.squares(simd, 2, first, spot);
        [x0 + y0 + z0, x1 + y1 + z1]
    }

    #[inline(always)]
    fn squares<S: Simd>(&self, simd: S, axis: usize, first: usize, spot: Spot) -> [f64x8<S>; 2] {
        let values = &self.axes[axis][first..first + STEP];
        let low = f64x8::from_slice(simd, &values[..LANES]) - spot.0[axis];
        let high = f64x8::from_slice(simd, &values[LANES..]) - spot.0[axis];
        [low * low, high * high]
    }
}
