//! Where tracks are at a tick, from their fixes around it.

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::parallel;
use crate::space::{Point, Space, Spot};
use crate::sweep::{Present, Report, Schedule, Tracks};
use crate::track::{FixSlice, Span, Ticks, Time, Units, elapsed};

/// At most this many long gaps are kept, to tell their median.
const MOST_GAPS: usize = 1 << 16;

#[derive(Clone, Debug, Deserialize)]
pub struct TickOptions {
    every: Span,
    max_gap: Option<Span>,
    /// Stands for a `max_gap` that is left out.
    usual_gap: Span,
    position: Position,
    /// On Spark, the first and last ticks that this task answers.
    slab: Option<(Time, Time)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Position {
    Last,
    Predict,
    Interpolate,
}

/// By column, so that a join which needs only the first two reads no more.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Movers {
    times: Vec<Time>,
    points: Vec<Point>,
    /// The other end of the leg that it is on: its next fix, its last but one, or the same fix.
    others: Vec<(Time, Point)>,
    /// Its range or the two sides of its box, and its destination.
    readings: Vec<[f64; 3]>,
    #[serde(skip)]
    gaps: Gaps,
}

#[derive(Clone, Default)]
struct Gaps {
    short: usize,
    long: LongGaps,
}

#[derive(Clone, Default)]
struct LongGaps {
    count: usize,
    some: Vec<Ticks>,
}

impl Tracks for Movers {
    fn count(&self) -> usize {
        self.times.len().min(self.points.len())
    }

    fn resize(&mut self, count: usize) {
        self.times.resize(count, Time::MIN);
        self.points.resize(count, Point::default());
    }

    fn reset(&mut self, number: usize) {
        self.times[number] = Time::MIN;
    }
}

impl Movers {
    pub fn readings(&self, number: u32) -> [f64; 3] {
        self.readings.get(number as usize).copied().unwrap_or([f64::NAN; 3])
    }
}

/// `TickOptions` in the units of the fixes.
pub struct Ticking {
    pub space: Space,
    pub schedule: Schedule,
    pub every: Ticks,
    pub max_gap: Ticks,
    pub seconds_per_tick: f64,
    position: Position,
    slab: (Time, Time),
    is_gap_given: bool,
    keeps_legs: bool,
    keeps_readings: bool,
}

impl Ticking {
    pub fn new(options: &TickOptions, units: Units, legs: bool, readings: bool) -> Result<Self> {
        let max_gap = options.max_gap.unwrap_or(options.usual_gap).floor(units);
        let mut schedule = Schedule::ticks(options.every, max_gap, units)?;
        schedule.foresight = (options.position == Position::Interpolate).then_some(max_gap);
        Ok(Self {
            space: units.space,
            schedule,
            every: options.every.floor(units),
            max_gap,
            seconds_per_tick: units.seconds_per_tick(),
            position: options.position,
            slab: options.slab.unwrap_or((Time::MIN, Time::MAX)),
            is_gap_given: options.max_gap.is_some(),
            keeps_legs: legs || options.position != Position::Last,
            keeps_readings: readings,
        })
    }

    pub fn is_sound(&self, sides: [Present<Movers>; 2]) -> bool {
        let has_legs = |Present { numbers, tracks }: Present<Movers>| {
            numbers.iter().all(|&number| (number as usize) < tracks.others.len())
        };
        !self.keeps_legs || sides.into_iter().all(has_legs)
    }

    pub fn answers(&self, tick: Time) -> bool {
        (self.slab.0..=self.slab.1).contains(&tick)
    }

    #[inline(always)]
    pub fn take(&self, movers: &mut Movers, number: usize, Report { fix, next }: &Report) {
        let time = std::mem::replace(&mut movers.times[number], fix.time);
        let point = std::mem::replace(&mut movers.points[number], fix.point);
        let gap = elapsed(time, fix.time);
        movers.gaps.short += self.is_short(&mut movers.gaps.long, time, gap) as usize;
        if self.keeps_legs {
            movers.others.resize(movers.times.len(), Default::default());
            let other = &mut movers.others[number];
            *other = match next.filter(|&(next, _)| next > fix.time) {
                Some(next) => next,
                None if gap == 0 => *other,
                None if gap <= self.max_gap && time > Time::MIN => (time, point),
                None => (fix.time, fix.point),
            };
        }
        if self.keeps_readings {
            movers.readings.resize(movers.times.len(), Default::default());
            movers.readings[number] = [fix.extra[0], fix.extra[1], fix.extra[2]];
        }
    }

    /// `take` for each of `fixes`, which need no successors.
    #[inline(always)]
    pub fn take_all(&self, movers: &mut Movers, numbers: &[u32], fixes: FixSlice) {
        if self.keeps_legs || self.keeps_readings {
            for (index, &number) in numbers.iter().enumerate() {
                self.take(
                    movers,
                    number as usize,
                    &Report { fix: fixes.with_extra(index), next: None },
                );
            }
            return;
        }
        let (times, points, mut short) = (&mut movers.times[..], &mut movers.points[..], 0);
        for ((&number, &time), point) in
            numbers.iter().zip(fixes.times).zip(fixes.points(0..numbers.len()))
        {
            let before = std::mem::replace(&mut times[number as usize], time);
            points[number as usize] = point;
            short += self.is_short(&mut movers.gaps.long, before, elapsed(before, time)) as usize;
        }
        movers.gaps.short += short;
    }

    /// Notes a `gap` that is long, unless its track has had no fix `before` it.
    #[inline(always)]
    fn is_short(&self, long: &mut LongGaps, before: Time, gap: Ticks) -> bool {
        if gap <= self.max_gap {
            return gap > 0;
        }
        if before > Time::MIN {
            long.count += 1;
            long.some.extend((long.count <= MOST_GAPS).then_some(gap));
        }
        false
    }

    #[inline(always)]
    pub fn is_present(&self, movers: &Movers, number: usize, tick: Time) -> bool {
        match self.position {
            Position::Interpolate => movers.times[number] == tick || movers.others[number].0 > tick,
            _ => elapsed(movers.times[number], tick) <= self.max_gap,
        }
    }

    pub fn spots(&self, &Present { numbers, tracks }: &Present<Movers>, tick: Time) -> Vec<Spot> {
        let mut spots = self.gather(numbers, |number| tracks.points[number]);
        if self.position != Position::Last {
            let others = self.gather(numbers, |number| tracks.others[number].1);
            spots = parallel::collect(numbers.len(), |at| {
                let (time, other) =
                    (tracks.times[numbers[at] as usize], tracks.others[numbers[at] as usize].0);
                match time == tick || time == other {
                    true => spots[at],
                    false => {
                        let share = elapsed(time, tick) as f64 / other.wrapping_sub(time) as f64;
                        self.space.grounded(spots[at] + (others[at] - spots[at]) * share)
                    }
                }
            });
        }
        spots
    }

    /// The point under the `spot` at a place, which is the fix's very own if it has not been moved.
    pub fn point(&self, present: &Present<Movers>, place: usize, spot: Spot) -> Point {
        let own = present.tracks.points[present.numbers[place] as usize];
        let is_own = self.position == Position::Last || self.space.spot(own) == spot;
        if is_own { own } else { self.space.under(spot) }
    }

    /// How far each goes in a second on its leg, in the units of spots. With no leg it stands still.
    pub fn velocities(&self, &Present { numbers, tracks }: &Present<Movers>) -> Vec<Spot> {
        let spots = self.gather(numbers, |number| tracks.points[number]);
        let others = self.gather(numbers, |number| tracks.others[number].1);
        parallel::collect(numbers.len(), |at| {
            let number = numbers[at] as usize;
            let ticks = tracks.others[number].0.wrapping_sub(tracks.times[number]);
            let rate = if ticks == 0 { 0.0 } else { 1.0 / (ticks as f64 * self.seconds_per_tick) };
            (others[at] - spots[at]) * rate
        })
    }

    fn gather(&self, numbers: &[u32], point: impl Fn(usize) -> Point + Sync) -> Vec<Spot> {
        let mut spots = parallel::collect(numbers.len(), |at| {
            let Point { x, y } = point(numbers[at] as usize);
            Spot([x, y, 0.0])
        });
        if self.space == Space::Sphere {
            // In a loop of its own, this takes vector instructions.
            parallel::tasks(spots.chunks_mut(1 << 12), |spots| {
                dispatch!(Level::new(), _ => for spot in spots {
                    *spot = Space::Sphere.spot(Point { x: spot.0[0], y: spot.0[1] });
                });
            });
        }
        spots
    }

    /// With the usual `max_gap`, slow reporters would be missing from most ticks.
    pub fn check_gaps(&self, Movers { gaps, .. }: &Movers) -> Result<()> {
        if self.is_gap_given || gaps.long.count <= gaps.short {
            return Ok(());
        }
        let mut some = gaps.long.some.clone();
        let middle = (gaps.long.count - gaps.short) / 2 * some.len() / gaps.long.count;
        let seconds = *some.select_nth_unstable(middle).1 as f64 * self.seconds_per_tick;
        Err(Error::Input(format!(
            "most gaps between a track's fixes are over 5 minutes, after which it counts as gone; \
             the median is {seconds:.0} s: set max_gap to the longest that is usual"
        )))
    }
}

/// The methods of `Sweep` that every operator with a field `ticking` has alike.
macro_rules! ticking_methods {
    () => {
        fn schedule(&self) -> Schedule {
            self.ticking.schedule
        }

        fn memory(&self) -> Ticks {
            self.ticking.max_gap
        }

        fn horizon(&self) -> Ticks {
            self.ticking.max_gap
        }

        #[inline(always)]
        fn take(&self, movers: &mut Movers, number: usize, report: &Report, _: Time) {
            self.ticking.take(movers, number, report);
        }

        fn take_all(
            &self,
            movers: &mut Movers,
            numbers: &[u32],
            fixes: $crate::track::FixSlice,
            _: Time,
        ) {
            self.ticking.take_all(movers, numbers, fixes);
        }

        #[inline(always)]
        fn is_present(&self, movers: &Movers, number: usize, tick: Time) -> bool {
            self.ticking.is_present(movers, number, tick)
        }

        fn check(&self, movers: &Movers) -> Result<()> {
            self.ticking.check_gaps(movers)
        }
    };
}

pub(super) use ticking_methods;
