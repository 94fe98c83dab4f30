//! `encounters`: unbroken runs of ticks in which two tracks are close.

use serde::{Deserialize, Serialize};

use super::movers::{Movers, TickOptions, Ticking};
use super::pairs::Sheet;
use super::queries::{Cast, Queries};
use super::search::{Memory, Search, SearchOptions};
use super::tally::Ask;
use crate::error::Result;
use crate::space::Spot;
use crate::sweep::{Present, Report, Schedule, Sweep, Tracks};
use crate::track::{Column, Side, Span, Table, Ticks, Time, Units, each, elapsed};

#[derive(Clone, Debug, Deserialize)]
pub struct EncounterOptions {
    #[serde(flatten)]
    ticks: TickOptions,
    #[serde(flatten)]
    search: SearchOptions,
    dist_threshold: f64,
    min_duration: Span,
    min_speed: Option<f64>,
    max_bearing_difference: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Encounter {
    /// Encounters begin in the order of their tracks' ids, so this is their order in the result.
    serial: u64,
    tracks: [u32; 2],
    start: Time,
    end: Time,
    metres: f64,
    /// Half way between the two, when they were first that close.
    spot: Spot,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Meetings {
    memory: Memory,
    /// By number, and None between ticks. It is kept since most tracks may be long gone.
    #[serde(skip)]
    places: Vec<Option<u32>>,
    /// In the order of their tracks' ids.
    open: Vec<Encounter>,
    begun: u64,
}

pub struct Encounters {
    ticking: Ticking,
    search: Search,
    limit: f64,
    min_duration: Ticks,
    /// In the units of spots.
    min_speed: Option<f64>,
    least_cosine: Option<f64>,
}

impl Encounters {
    pub fn new(options: &EncounterOptions, units: Units) -> Result<Self> {
        let legs = options.min_speed.or(options.max_bearing_difference).is_some();
        let ticking =
            Ticking::new(&options.ticks, units, legs, options.search.clusters.has_destinations)?;
        Ok(Self {
            search: Search::new(&options.search, &ticking),
            ticking,
            limit: units.space.limit(options.dist_threshold),
            min_duration: options.min_duration.ceil(units),
            min_speed: options.min_speed.map(|speed| speed / units.space.metres_per_unit()),
            least_cosine: options.max_bearing_difference.map(|own| own.to_radians().cos() - 1e-12),
        })
    }

    /// A track that stands still has no bearing.
    fn are_parallel(&self, [a, b]: [Spot; 2]) -> bool {
        let speeds = [a, b].map(|own| own.dot(own).sqrt());
        let product = speeds[0] * speeds[1];
        self.min_speed.is_none_or(|least| speeds[0].min(speeds[1]) >= least)
            && self.least_cosine.is_none_or(|least| product > 0.0 && a.dot(b) >= least * product)
    }

    fn close(&self, over: impl IntoIterator<Item = Encounter>, answers: &mut Vec<Encounter>) {
        answers.extend(
            over.into_iter().filter(|own| elapsed(own.start, own.end) >= self.min_duration),
        );
    }
}

impl Sweep for Encounters {
    type Tracks = Movers;
    type State = Meetings;
    type Answers = Vec<Encounter>;

    super::movers::ticking_methods!();

    fn answer(
        &self,
        state: &mut Meetings,
        _: Time,
        tick: Time,
        [present, _]: [Present<Movers>; 2],
        answers: &mut Vec<Encounter>,
    ) -> Result<()> {
        if !self.ticking.answers(tick) {
            return Ok(());
        }
        let (space, spots) = (self.ticking.space, &self.ticking.spots(&present, tick)[..]);
        let queries = Queries {
            space,
            spots,
            limits: &[self.limit],
            most: f64::INFINITY,
            boxes: &[],
            are_objects: true,
        };
        let (parts, shed) = self.search.run(
            &mut state.memory,
            &[Cast { spots, present }],
            queries,
            Ask::PairsOnce,
        )?;
        let sheet = Sheet::new(tick, shed, parts, present.numbers);
        let velocities =
            self.min_speed.or(self.least_cosine).map(|_| self.ticking.velocities(&present));

        // Both the open and the close are in the order of the ids, so one walk matches them.
        let mut places = std::mem::take(&mut state.places);
        places.resize(present.tracks.count(), None);
        for (&number, place) in present.numbers.iter().zip(0..) {
            places[number as usize] = Some(place);
        }
        let places_of = |own: &Encounter| own.tracks.map(|number| places[number as usize]);
        let mut before = std::mem::take(&mut state.open).into_iter().peekable();
        for (listing, a) in sheet.listings.iter().zip(0u32..) {
            let (others, metres) = sheet.matches(listing);
            for (&b, &metres) in others.iter().zip(metres) {
                let pair = [a, b].map(|place| place as usize);
                if velocities
                    .as_ref()
                    .is_some_and(|all| !self.are_parallel(pair.map(|own| all[own])))
                {
                    continue;
                }
                let is_over = |own: &Encounter| {
                    places_of(own).contains(&None) || places_of(own) < [a, b].map(Some)
                };
                self.close(std::iter::from_fn(|| before.next_if(is_over)), answers);
                let (tracks, spot) =
                    (pair.map(|own| present.numbers[own]), (spots[pair[0]] + spots[pair[1]]) * 0.5);
                let new =
                    Encounter { serial: state.begun, tracks, start: tick, end: tick, metres, spot };
                state.begun += 1;
                state.open.push(match before.next_if(|own| own.tracks == tracks) {
                    Some(own) if own.metres <= metres => Encounter { end: tick, ..own },
                    Some(own) => Encounter { end: tick, metres, spot, ..own },
                    None => new,
                });
            }
        }
        self.close(before, answers);
        present.numbers.iter().for_each(|&number| places[number as usize] = None);
        state.places = places;
        Ok(())
    }

    fn pause(&self, state: &mut Meetings, answers: &mut Vec<Encounter>) {
        self.close(state.open.drain(..), answers);
    }

    fn is_sound(
        &self,
        state: &Meetings,
        present: [Present<Movers>; 2],
        _: &Vec<Encounter>,
    ) -> bool {
        let mut tracks = state.open.iter().flat_map(|own| own.tracks);
        tracks.all(|number| (number as usize) < present[0].tracks.count())
            && self.ticking.is_sound(present)
    }

    fn rows(&self, answers: &Vec<Encounter>) -> usize {
        answers.len()
    }

    fn tabulate(&self, answers: &Vec<Encounter>) -> Table {
        let mut all = Vec::from_iter(answers);
        all.sort_unstable_by_key(|own| own.serial);
        let track = |which: usize| {
            Column::Tracks(Side::Objects, each(&all, |own: &Encounter| own.tracks[which]))
        };
        vec![
            ("TRACK_A", track(0)),
            ("TRACK_B", track(1)),
            ("ENCOUNTER_START_TIME", Column::Times(each(&all, |own: &Encounter| own.start))),
            ("ENCOUNTER_END_TIME", Column::Times(each(&all, |own: &Encounter| own.end))),
            (
                "ENCOUNTER_DURATION",
                Column::Durations(each(&all, |own: &Encounter| elapsed(own.start, own.end))),
            ),
            ("ENCOUNTER_MIN_DISTANCE", Column::Metres(each(&all, |own: &Encounter| own.metres))),
            (
                "ENCOUNTER",
                Column::Points(each(&all, |own: &Encounter| self.ticking.space.under(own.spot))),
            ),
        ]
    }
}
