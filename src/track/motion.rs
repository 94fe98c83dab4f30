//! `motion`: each fix with how it moved since the one before.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::{Column, Fix, Label, Measure, Operator, Table, Tabulate, Time, Units, elapsed};
use crate::space::{Space, Waypoint};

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
}

impl Operator for Motion {
    type Extra = ();
    type State = Option<Previous>;
    type Output = Label<Step>;

    #[inline]
    fn push(&self, previous: &mut Self::State, fix: Fix, emit: &mut impl FnMut(Self::Output)) {
        let place = self.space.waypoint(fix.point);
        let step = previous.map_or_else(Step::default, |previous| {
            let (metres, bearing) = self.space.course(previous.place, place);
            let seconds = elapsed(previous.time, fix.time) as f64 / self.ticks_per_second;
            let seconds = if seconds > 0.0 { seconds } else { f64::NAN };
            let speed = metres / seconds;
            Step { metres, speed, bearing, acceleration: (speed - previous.speed) / seconds }
        });
        *previous = Some(Previous { time: fix.time, place, speed: step.speed });
        emit(Label { row: fix.row, value: step });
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
