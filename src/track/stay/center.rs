//! The centre of a run, from its fixes' offsets.

use serde::{Deserialize, Serialize};

use crate::space::{Offset, Point};
use crate::track::{Time, elapsed};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CenterType {
    Standard,
    TimeWeighted,
    Median,
}

/// The plain mean of the open run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Mean {
    pub sum: Offset,
    pub fixes: u32,
    /// Whether a longitude was past 180, so that the centre's should run to 360 too.
    pub eastings: bool,
}

impl Mean {
    #[inline(always)]
    pub fn new(anchor: Point) -> Self {
        Self { sum: Offset::default(), fixes: 1, eastings: anchor.x > 180.0 }
    }

    #[inline(always)]
    pub fn push(&mut self, point: Point, offset: Offset) {
        self.sum = self.sum + offset;
        self.fixes = self.fixes.saturating_add(1);
        self.eastings |= point.x > 180.0;
    }

    pub fn mean(&self) -> Offset {
        self.sum / f64::from(self.fixes)
    }
}

/// A mean in which each fix weighs the time until the track's next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimeWeightedMean {
    /// The latest fix, while its weight is not known.
    unweighed: Option<(Time, Offset)>,
    sum: Offset,
    weight: f64,
}

impl TimeWeightedMean {
    /// Takes the track's next fix. It has no offset if it is no part of the run.
    pub fn push(&mut self, time: Time, offset: Option<Offset>) {
        if let Some((since, offset)) = self.unweighed {
            let weight = elapsed(since, time) as f64;
            self.sum = self.sum + offset * weight;
            self.weight += weight;
        }
        self.unweighed = offset.map(|offset| (time, offset));
    }

    pub fn mean(&self) -> Option<Offset> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

/// The median of x and of y. `offsets` is not empty, and is left in another order.
pub fn median(offsets: &mut [Offset]) -> Offset {
    Offset { x: median_of(offsets, |offset| offset.x), y: median_of(offsets, |offset| offset.y) }
}

fn median_of(offsets: &mut [Offset], axis: impl Fn(&Offset) -> f64) -> f64 {
    let count = offsets.len();
    let (lower, middle, _) =
        offsets.select_nth_unstable_by(count / 2, |a, b| axis(a).total_cmp(&axis(b)));
    if count % 2 == 1 {
        return axis(middle);
    }
    lower.iter().map(&axis).fold(f64::MIN, f64::max).midpoint(axis(middle))
}
