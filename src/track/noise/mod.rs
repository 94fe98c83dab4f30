//! `label_noise` and `clean`: which fixes are wrong, judged against their own track.
//!
//! | module | job |
//! |---|---|
//! | `sieve` | takes fixes, passes the plainly good at once, and holds the rest |
//! | `trial` | judges a held fix by those that follow |
//! | `habits` | what a track's good fixes show to be usual, and which of its fields to believe |

mod habits;
mod sieve;
mod trial;

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};
pub use sieve::{Held, Sieve};

use super::{Column, Fix, FixSlice, Label, Operator, Reported, Table, Tabulate, Time, Units, each};
use crate::space::Point;

#[derive(Clone, Debug, Deserialize)]
pub struct NoiseOptions {
    max_speed: Option<f64>,
    max_acceleration: Option<f64>,
    max_accuracy: Option<f64>,
    /// Whether the input's dates are mostly from the age of GPS, so that others are impossible.
    is_modern: bool,
    /// Whether to leave bad fixes out, and not only name them.
    #[serde(default)]
    drops: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    #[default]
    Invalid,
    NullIsland,
    Duplicate,
    Timestamp,
    Accuracy,
    Source,
    Spike,
    Speed,
    Acceleration,
    Bearing,
    Drift,
    Good,
}

/// In the order of `Verdict`.
const REASONS: &[&str] = &[
    "invalid",
    "null_island",
    "duplicate",
    "timestamp",
    "accuracy",
    "source",
    "spike",
    "speed",
    "acceleration",
    "bearing",
    "drift",
];

pub struct Noise {
    sieve: Sieve,
    drops: bool,
}

impl Noise {
    pub fn new(options: &NoiseOptions, units: Units) -> Self {
        Self { sieve: Sieve::new(options, units), drops: options.drops }
    }
}

#[inline(always)]
fn labelling(emit: &mut impl FnMut(Label<Verdict>)) -> impl FnMut(&Fix<Reported>, Verdict) {
    |fix, value| emit(Label { row: fix.row, value })
}

impl Operator for Noise {
    type Extra = Reported;
    type State = Held;
    type Output = Label<Verdict>;

    #[inline(always)]
    fn push(&self, held: &mut Held, fix: Fix<Reported>, emit: &mut impl FnMut(Self::Output)) {
        self.sieve.push(held, &fix, &mut labelling(emit));
    }

    fn push_all(&self, held: &mut Held, fixes: FixSlice, emit: &mut impl FnMut(Self::Output)) {
        self.sieve.push_all(held, fixes, &mut labelling(emit));
    }

    fn advance(&self, held: &mut Held, now: Time, emit: &mut impl FnMut(Self::Output)) {
        self.sieve.advance(held, now, &mut labelling(emit));
    }

    fn finish(&self, mut held: Held, emit: &mut impl FnMut(Self::Output)) {
        self.advance(&mut held, Time::MAX, emit);
    }

    fn held_since(&self, held: &Held) -> Option<Time> {
        held.since()
    }
}

impl Tabulate for Noise {
    type Record = Verdict;

    fn tabulate(&self, verdicts: &[impl Borrow<Verdict> + Sync]) -> Table {
        if self.drops {
            return vec![("KEPT", Column::Flags(each(verdicts, |&own| Verdict::Good == own)))];
        }
        let codes = each(verdicts, |&own: &Verdict| own as u8);
        let is_noise = each(verdicts, |&own| Verdict::Good != own);
        let reasons = Box::new(Column::Words { codes, words: REASONS });
        vec![("NOISE_REASON", Column::Partly(reasons, is_noise))]
    }

    fn pass_on(&self, verdict: &Verdict, point: Point) -> Option<Point> {
        (!self.drops || *verdict == Verdict::Good).then_some(point)
    }
}
