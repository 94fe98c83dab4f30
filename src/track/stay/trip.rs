//! `trips`: one record for each movement between stays, before the first and after the last.

use std::borrow::Borrow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::runs::{Cursor, Run, Runs, StayRule, Watcher};
use crate::space::{Offset, Point, Waypoint};
use crate::track::{Column, Fix, FixSlice, Operator, Table, Tabulate, Time, Units, each, elapsed};

#[derive(Clone, Debug, Deserialize)]
pub struct TripOptions {
    #[serde(flatten)]
    pub rule: StayRule,
    pub geometry: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trip {
    start: Time,
    end: Time,
    from: Point,
    to: Waypoint,
    metres: f64,
    fixes: u32,
    /// Empty without `geometry`.
    line: Vec<Point>,
}

pub struct Trips {
    runs: Runs,
    geometry: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    cursor: Cursor,
    journey: Journey,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Journey {
    /// Up to the open run's anchor. None during a stay.
    trip: Option<Trip>,
    /// The open run's other fixes, until it is known whether it is a stay.
    undecided: Vec<(Time, Point)>,
    /// The open run's last fix inside.
    last: (Time, Point),
}

impl Trips {
    pub fn new(options: &TripOptions, units: Units) -> Self {
        Self { runs: Runs::new(&options.rule, units), geometry: options.geometry }
    }

    #[inline(always)]
    fn travel(&self, trip: &mut Option<Trip>, (time, point): (Time, Point)) {
        let space = self.runs.reach.space();
        let to = space.waypoint(point);
        let trip = match trip {
            Some(trip) => {
                trip.metres += space.step(trip.to, to);
                (trip.end, trip.to, trip.fixes) = (time, to, trip.fixes.saturating_add(1));
                trip
            }
            None => {
                let line = Vec::new();
                trip.insert(Trip {
                    start: time,
                    end: time,
                    from: point,
                    to,
                    metres: 0.0,
                    fixes: 1,
                    line,
                })
            }
        };
        if self.geometry {
            trip.line.push(point);
        }
    }
}

struct Traveller<'a, F> {
    trips: &'a Trips,
    journey: &'a mut Journey,
    emit: &'a mut F,
}

impl<F: FnMut(Trip)> Traveller<'_, F> {
    /// A lone fix, at the start or the end of a track, is no movement.
    #[inline]
    fn arrive(&mut self) {
        self.journey.undecided.clear();
        self.journey
            .trip
            .take()
            .into_iter()
            .filter(|trip| trip.fixes > 1)
            .for_each(&mut *self.emit);
    }
}

impl<F: FnMut(Trip)> Watcher for Traveller<'_, F> {
    #[inline(always)]
    fn begin(&mut self, fix: Fix) {
        self.journey.last = (fix.time, fix.point);
        self.trips.travel(&mut self.journey.trip, self.journey.last);
    }

    #[inline(always)]
    fn join(&mut self, run: &Run, fix: Fix, _: Offset) {
        self.journey.last = (fix.time, fix.point);
        if self.trips.runs.stay_end(run, None).is_some() {
            self.arrive();
        } else {
            self.journey.undecided.push(self.journey.last);
        }
    }

    #[inline(always)]
    fn join_all(&mut self, run: &Run, fixes: &FixSlice, indices: Range<usize>) {
        let last = indices.clone().last().map_or(run.last, |last| fixes.times[last]);
        // Within a stay, only its last fix matters.
        let is_stay = self.trips.runs.stay_end(&Run { last, ..*run }, None).is_some();
        for fix in indices
            .clone()
            .skip(if is_stay { indices.len().max(1) - 1 } else { 0 })
            .map(|i| fixes.get(i))
        {
            self.join(&Run { last: fix.time, ..*run }, fix, Offset::default());
        }
    }

    fn skip(&mut self, fix: Fix) {
        if self.journey.trip.is_some() {
            self.journey.undecided.push((fix.time, fix.point));
        }
    }

    #[inline(always)]
    fn end(&mut self, run: &Run, left: Option<Time>) {
        if self.trips.runs.stay_end(run, left).is_some() {
            self.arrive();
            self.journey.undecided.push(self.journey.last);
        }
        let Journey { trip, undecided, .. } = self.journey;
        undecided.drain(..).for_each(|fix| self.trips.travel(trip, fix));
    }

    #[inline(always)]
    fn pass(&mut self, fixes: &FixSlice, indices: Range<usize>) {
        for fix in indices.map(|index| fixes.get(index)) {
            self.trips.travel(&mut self.journey.trip, (fix.time, fix.point));
        }
    }
}

impl Operator for Trips {
    type Extra = ();
    type State = State;
    type Output = Trip;

    const LEAST_FIXES: usize = 2;

    #[inline]
    fn push(&self, State { cursor, journey }: &mut State, fix: Fix, emit: &mut impl FnMut(Trip)) {
        self.runs.push(cursor, fix, &mut Traveller { trips: self, journey, emit });
    }

    fn push_all(&self, state: &mut State, fixes: FixSlice, emit: &mut impl FnMut(Trip)) {
        let State { cursor, journey } = state;
        self.runs.push_all(cursor, fixes, &mut Traveller { trips: self, journey, emit });
    }

    fn advance(&self, state: &mut State, now: Time, emit: &mut impl FnMut(Trip)) {
        let State { cursor, journey } = state;
        self.runs.advance(cursor, now, &mut Traveller { trips: self, journey, emit });
    }

    fn finish(&self, mut state: State, emit: &mut impl FnMut(Trip)) {
        let traveller = &mut Traveller { trips: self, journey: &mut state.journey, emit };
        self.runs.finish(&mut state.cursor, traveller);
        traveller.arrive();
    }

    fn held_since(&self, State { cursor, journey }: &State) -> Option<Time> {
        journey.trip.as_ref().map(|trip| trip.start).or(cursor.run_start())
    }
}

impl Tabulate for Trips {
    type Record = Trip;

    fn tabulate(&self, trips: &[impl Borrow<Trip> + Sync]) -> Table {
        let mut table = vec![
            ("TRIP_START_TIME", Column::Times(each(trips, |trip: &Trip| trip.start))),
            ("TRIP_END_TIME", Column::Times(each(trips, |trip: &Trip| trip.end))),
            ("TRIP_DURATION", Column::Durations(each(trips, |t: &Trip| elapsed(t.start, t.end)))),
            ("TRIP_DISTANCE", Column::Metres(each(trips, |trip: &Trip| trip.metres))),
            ("N", Column::Counts(each(trips, |trip: &Trip| trip.fixes))),
            ("TRIP_START", Column::Points(each(trips, |trip: &Trip| trip.from))),
            ("TRIP_END", Column::Points(each(trips, |trip: &Trip| trip.to.point))),
        ];
        if self.geometry {
            table.push(("geometry", Column::Lines(each(trips, |trip: &Trip| trip.line.clone()))));
        }
        table
    }
}
