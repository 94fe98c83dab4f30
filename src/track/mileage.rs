//! `mileage` without roads: the length of a track once it is cleaned and smoothed.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::noise::{Held, NoiseOptions, Sieve, Verdict};
use super::smooth::{Estimate, Pending, Sample, SmoothOptions, Smoother};
use super::{Column, Fix, FixSlice, Operator, Reported, Span, Table, Tabulate, Time, Units, each};
use crate::space::{Point, Ruler, Space};

#[derive(Clone, Debug, Deserialize)]
pub struct MileageOptions {
    #[serde(flatten)]
    sieve: NoiseOptions,
    noise: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Journey {
    held: Held,
    pending: Pending,
    /// None until the track is seen.
    odometer: Option<Odometer>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Odometer {
    metres: f64,
    last: Option<Point>,
    ruler: Ruler,
}

pub struct Mileage {
    sieve: Sieve,
    smoother: Smoother,
    space: Space,
}

impl Mileage {
    pub fn new(options: &MileageOptions, units: Units) -> Self {
        // A track that stands through a silence must add nothing either.
        let smoothing = SmoothOptions { noise: options.noise, gap: Span::FOREVER, lag: None };
        let (sieve, smoother) =
            (Sieve::new(&options.sieve, units), Smoother::new(&smoothing, units));
        Self { sieve, smoother, space: units.space }
    }

    fn counting(&self, odometer: &mut Odometer) -> impl FnMut(&Sample, &Estimate) {
        |_, estimate| {
            if let Some(last) =
                odometer.last.replace(estimate.point).filter(|_| !estimate.has_jumped)
            {
                odometer.metres += odometer.ruler.step(self.space, last, estimate.point).length();
            }
        }
    }

    fn smoothing(
        &self,
        pending: &mut Pending,
        odometer: &mut Odometer,
    ) -> impl FnMut(&Fix<Reported>, Verdict) {
        |fix, verdict| {
            if verdict == Verdict::Good {
                self.smoother.take(pending, fix, &mut self.counting(odometer));
            }
        }
    }
}

impl Operator for Mileage {
    type Extra = Reported;
    type State = Journey;
    type Output = f64;

    const PREFERS_WHOLE_TRACKS: bool = true;

    #[inline(always)]
    fn push(&self, journey: &mut Journey, fix: Fix<Reported>, _: &mut impl FnMut(f64)) {
        let Journey { held, pending, odometer } = journey;
        self.sieve.push(held, &fix, &mut self.smoothing(pending, odometer.get_or_insert_default()));
    }

    fn push_all(&self, journey: &mut Journey, fixes: FixSlice, _: &mut impl FnMut(f64)) {
        let Journey { held, pending, odometer } = journey;
        self.sieve.push_all(
            held,
            fixes,
            &mut self.smoothing(pending, odometer.get_or_insert_default()),
        );
    }

    fn advance(&self, _: &mut Journey, _: Time, _: &mut impl FnMut(f64)) {}

    fn finish(&self, mut journey: Journey, emit: &mut impl FnMut(f64)) {
        if let Journey { held, pending, odometer: Some(odometer) } = &mut journey {
            self.sieve.advance(held, Time::MAX, &mut self.smoothing(pending, odometer));
            self.smoother.pass(pending, Time::MAX, &mut self.counting(odometer));
            emit(odometer.metres);
        }
    }

    fn held_since(&self, _: &Journey) -> Option<Time> {
        None
    }
}

impl Tabulate for Mileage {
    type Record = f64;

    fn tabulate(&self, metres: &[impl Borrow<f64> + Sync]) -> Table {
        vec![("MILEAGE_DISTANCE", Column::Metres(each(metres, |&own: &f64| own)))]
    }
}
