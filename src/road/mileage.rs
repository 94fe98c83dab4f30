//! `mileage` with roads: the length of the route, and of what the track did off it.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::matching::{Event, MatchOptions, Matcher, Matching};
use crate::track::mileage::{Journey, Mileage, MileageOptions};
use crate::track::{
    Equipment, Extra, Fix, NO_READINGS, Operator, Reported, Table, Tabulate, Time, Units, elapsed,
    equip,
};

/// From one road to another that does not join it, a step faster than this many m/s is a jump.
const JUMP_SPEED: f64 = 100.0;

#[derive(Clone, Debug, Deserialize)]
pub struct RoadMileageOptions {
    #[serde(flatten)]
    on_road: MatchOptions,
    #[serde(flatten)]
    off_road: MileageOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tour {
    matching: Matching,
    /// None until the track is seen.
    odometer: Option<Odometer>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Odometer {
    metres: f64,
    /// The last fix on a road, and whether the route from it is unknown.
    last: Option<Fix<Reported>>,
    is_broken: bool,
    off_road: Option<Box<Journey>>,
}

pub struct RoadMileage {
    matcher: Matcher,
    plain: Mileage,
    units: Units,
}

impl RoadMileage {
    pub fn new(options: &RoadMileageOptions, units: Units) -> Self {
        let plain = Mileage::new(&options.off_road, units);
        Self { matcher: Matcher::new(&options.on_road, units), plain, units }
    }

    fn counting(&self, odometer: &mut Odometer) -> impl FnMut(Event) {
        |event| match event {
            Event::Drove { along, .. } => odometer.metres += along.end - along.start,
            Event::Break => odometer.is_broken = true,
            Event::Fix(rider, _) if rider.point.is_none() => {}
            Event::Fix(rider, matched) => {
                let (point, extra) =
                    (matched.map_or(rider.raw, |own| own.point), Reported::read(|| NO_READINGS));
                let fix = Fix { time: rider.time, point, row: rider.row, extra };
                match matched {
                    Some(_) => self.rejoin(odometer, fix),
                    None if odometer.is_broken || odometer.last.is_none() => {
                        self.stray(odometer, fix)
                    }
                    None => {}
                }
            }
        }
    }

    fn stray(&self, odometer: &mut Odometer, fix: Fix<Reported>) {
        let journey = odometer.off_road.get_or_insert_default();
        for fix in odometer.last.take().into_iter().chain([fix]) {
            self.plain.push(journey, fix, &mut drop);
        }
    }

    fn rejoin(&self, odometer: &mut Odometer, fix: Fix<Reported>) {
        if odometer.off_road.is_some() {
            self.stray(odometer, fix);
            self.add_off_road(odometer);
        } else if let Some(last) = odometer.last.filter(|_| odometer.is_broken) {
            let metres = self.units.space.distance(last.point, fix.point);
            let seconds = elapsed(last.time, fix.time) as f64 * self.units.seconds_per_tick();
            odometer.metres += if metres <= JUMP_SPEED * seconds { metres } else { 0.0 };
        }
        (odometer.last, odometer.is_broken) = (Some(fix), false);
    }

    fn add_off_road(&self, odometer: &mut Odometer) {
        if let Some(journey) = odometer.off_road.take() {
            self.plain.finish(*journey, &mut |metres| odometer.metres += metres);
        }
    }
}

impl Operator for RoadMileage {
    type Extra = Reported;
    type State = Tour;
    type Output = f64;

    const PREFERS_WHOLE_TRACKS: bool = true;
    const EFFORT: usize = Matcher::EFFORT;

    fn equip(&mut self, equipment: &[Equipment]) {
        equip(&mut self.matcher.network, equipment);
    }

    fn push(&self, tour: &mut Tour, fix: Fix<Reported>, _: &mut impl FnMut(f64)) {
        let counting = &mut self.counting(tour.odometer.get_or_insert_default());
        self.matcher.push(&mut tour.matching, &fix, counting);
    }

    fn advance(&self, _: &mut Tour, _: Time, _: &mut impl FnMut(f64)) {}

    fn finish(&self, mut tour: Tour, emit: &mut impl FnMut(f64)) {
        if let Some(odometer) = &mut tour.odometer {
            self.matcher.finish(&mut tour.matching, &mut self.counting(odometer));
            self.add_off_road(odometer);
            emit(odometer.metres);
        }
    }

    fn held_since(&self, _: &Tour) -> Option<Time> {
        None
    }
}

impl Tabulate for RoadMileage {
    type Record = f64;

    fn tabulate(&self, metres: &[impl Borrow<f64> + Sync]) -> Table {
        self.plain.tabulate(metres)
    }
}
