//! `motion`: each fix with how it moved since the one before.

use std::borrow::Borrow;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use super::{
    Column, Fix, FixSlice, Label, Measure, Operator, Table, Tabulate, Time, Units, elapsed,
};
use crate::space::{Space, Waypoint};

const BLOCK: usize = 32;

#[derive(Clone, Debug, Deserialize)]
pub struct MotionOptions {}

/// What is undefined is NaN.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Step {
    metres: f64,
    speed: f64,
    bearing: f64,
    acceleration: f64,
}

impl Default for Step {
    fn default() -> Self {
        Self { metres: f64::NAN, speed: f64::NAN, bearing: f64::NAN, acceleration: f64::NAN }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Previous {
    time: Time,
    place: Waypoint,
    speed: f64,
}

pub struct Motion {
    space: Space,
    ticks_per_second: f64,
}

impl Motion {
    pub fn new(_: &MotionOptions, units: Units) -> Self {
        Self { space: units.space, ticks_per_second: 1e9 / units.nanos_per_tick as f64 }
    }

    /// `course` gives the metres and the bearing to `place` from the one before.
    #[inline(always)]
    fn label(
        &self,
        previous: &mut Option<Previous>,
        fix: Fix,
        place: Waypoint,
        course: impl FnOnce(Waypoint) -> (f64, f64),
    ) -> Label<Step> {
        let mut step = Step::default();
        if let Some(previous) = *previous {
            let (metres, bearing) = course(previous.place);
            let seconds = elapsed(previous.time, fix.time) as f64 / self.ticks_per_second;
            let seconds = if seconds > 0.0 { seconds } else { f64::NAN };
            let speed = metres / seconds;
            step =
                Step { metres, speed, bearing, acceleration: (speed - previous.speed) / seconds };
        }
        *previous = Some(Previous { time: fix.time, place, speed: step.speed });
        Label { row: fix.row, value: step }
    }
}

impl Operator for Motion {
    type Extra = ();
    type State = Option<Previous>;
    type Output = Label<Step>;

    const PREFERS_WHOLE_TRACKS: bool = true;

    #[inline]
    fn push(&self, previous: &mut Self::State, fix: Fix, emit: &mut impl FnMut(Self::Output)) {
        let place = self.space.waypoint(fix.point);
        emit(self.label(previous, fix, place, |from| self.space.course(from, place)));
    }

    fn push_all(
        &self,
        previous: &mut Self::State,
        fixes: FixSlice,
        emit: &mut impl FnMut(Self::Output),
    ) {
        if self.space != Space::Sphere || fixes.count < BLOCK / 4 {
            return (0..fixes.count).for_each(|index| self.push(previous, fixes.get(index), emit));
        }
        let (mut places, mut courses) = ([Waypoint::default(); BLOCK + 1], [(0.0, 0.0); BLOCK]);
        for start in (0..fixes.count).step_by(BLOCK) {
            let indices = start..fixes.count.min(start + BLOCK);
            places[0] = previous.map_or(places[0], |own| own.place);
            // In loops of their own, these take vector instructions.
            dispatch!(Level::new(), _ => {
                for (place, point) in places[1..].iter_mut().zip(fixes.points(indices.clone())) {
                    *place = Space::Sphere.waypoint(point);
                }
                for (at, course) in courses.iter_mut().enumerate() {
                    *course = places[at].short_course(places[at + 1]);
                }
            });
            for ((index, &short), &place) in indices.zip(&courses).zip(&places[1..]) {
                let course =
                    |from| if short.0.is_nan() { self.space.course(from, place) } else { short };
                emit(self.label(previous, fixes.get(index), place, course));
            }
        }
    }

    fn advance(&self, _: &mut Self::State, _: Time, _: &mut impl FnMut(Self::Output)) {}

    fn finish(&self, _: Self::State, _: &mut impl FnMut(Self::Output)) {}

    fn held_since(&self, _: &Self::State) -> Option<Time> {
        None
    }
}

impl Measure<4> for Motion {
    #[inline(always)]
    fn numbers(step: &Step) -> [f64; 4] {
        [step.metres, step.speed, step.bearing, step.acceleration]
    }

    fn table(&self, columns: [Vec<f64>; 4]) -> Table {
        let names = ["MOTION_DISTANCE", "MOTION_SPEED", "MOTION_BEARING", "MOTION_ACCELERATION"];
        names.into_iter().zip(columns.map(Column::Measures)).collect()
    }
}

impl Tabulate for Motion {
    type Record = Step;

    fn tabulate(&self, steps: &[impl Borrow<Step> + Sync]) -> Table {
        self.table_of(steps)
    }
}
