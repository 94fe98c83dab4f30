//! Traffic on a network, after Brinkhoff (2002): each convoy drives to a junction that it picks at
//! random, at the speed of each road, and then picks another.

mod grid;
mod roads;

use fastrand::Rng;
pub use grid::StreetGrid;
pub use roads::RealRoads;
use serde::Deserialize;

use crate::parallel;
use crate::space::Point;

/// Seconds, at a junction and at the end of a trip.
const WAIT: std::ops::Range<f64> = 5.0..60.0;
const REST: std::ops::Range<f64> = 60.0..900.0;
const GAP: std::ops::Range<f64> = 60.0..600.0;
const SPIKE_METRES: std::ops::Range<f64> = 300.0..3000.0;

#[derive(Deserialize)]
pub struct Traffic {
    pub tracks: usize,
    pub ticks: usize,
    /// Seconds between them.
    every: f64,
    group_size: usize,
    spread: f64,
    noise: f64,
    stops: f64,
    spikes: f64,
    gaps: f64,
    seed: u64,
    pub keeps_traces: bool,
}

/// A junction, or a bend on the way to one.
#[derive(Clone, Copy)]
pub struct Waymark {
    pub junction: i64,
    pub is_junction: bool,
    /// In metres.
    pub point: Point,
    /// On the road that leads to it.
    pub speed: f64,
}

pub trait Streets: Sync {
    fn anywhere(&self, random: &mut Rng) -> i64;
    /// From a junction to any other. It includes both ends.
    fn trip(&self, from: i64, random: &mut Rng) -> Vec<Waymark>;
}

#[derive(Clone, Default)]
pub struct Sample {
    pub truth: Point,
    pub seen: Point,
    /// The metres since the first sample.
    pub distance: f64,
    /// If traces are kept, the line since the last sample that was not lost.
    pub trace: Vec<Point>,
    pub next_junction: i64,
    pub is_spike: bool,
    pub is_lost: bool,
}

/// A mark on a convoy's way: how far along it is, and when the head reaches and leaves it.
struct Passage {
    mark: Waymark,
    metres: f64,
    arrives: f64,
    leaves: f64,
}

impl Traffic {
    /// Track after track, a sample for each tick. A convoy's depend only on the seed and its number.
    pub fn run(&self, streets: &impl Streets) -> Vec<Sample> {
        let mut samples = parallel::collect(self.tracks * self.ticks, |_| Sample::default());
        let convoys = samples.chunks_mut(self.group_size * self.ticks).enumerate();
        parallel::tasks(convoys, |(number, samples)| {
            let random = &mut Rng::with_seed(
                Rng::with_seed(self.seed).u64(..) ^ Rng::with_seed(number as u64).u64(..),
            );
            let (way, start) = self.drive(streets, random);
            let heads = Vec::from_iter(
                (0..self.ticks).map(|tick| head(&way, start + tick as f64 * self.every)),
            );
            for (place, samples) in samples.chunks_mut(self.ticks).enumerate() {
                let behind = self.spread * place as f64 / self.group_size as f64;
                self.observe(&way, heads.iter().map(|head| head - behind), samples, random);
            }
        });
        samples
    }

    /// A convoy's way, and a time by which all of it is under way.
    fn drive(&self, streets: &impl Streets, random: &mut Rng) -> (Vec<Passage>, f64) {
        let (pace, mut at) = (within(0.8..1.2, random), streets.anywhere(random));
        let (mut way, mut start): (Vec<Passage>, _) = (Vec::new(), None);
        let duration = self.ticks as f64 * self.every;
        loop {
            let route = streets.trip(at, random);
            for (step, &mark) in route.iter().enumerate().skip(usize::from(!way.is_empty())) {
                let (metres, arrives) = way.last().map_or((0.0, 0.0), |last| {
                    let Point { x, y } = mark.point - last.mark.point;
                    (last.metres + x.hypot(y), last.leaves + x.hypot(y) / mark.speed / pace)
                });
                let wait = match step + 1 == route.len() {
                    true => within(REST, random) * f64::from(self.stops > 0.0),
                    false if !mark.is_junction => 0.0,
                    false => within(WAIT, random) * f64::from(random.f64() < self.stops),
                };
                way.push(Passage { mark, metres, arrives, leaves: arrives + wait });
                if metres >= self.spread {
                    let start = *start.get_or_insert_with(|| arrives + within(0.0..60.0, random));
                    if arrives > start + duration {
                        return (way, start);
                    }
                }
                at = mark.junction;
            }
        }
    }

    fn observe(
        &self,
        way: &[Passage],
        metres: impl Iterator<Item = f64>,
        samples: &mut [Sample],
        random: &mut Rng,
    ) {
        let (mut next, mut lost_for, mut start, mut trace) = (1, 0.0, None, Vec::new());
        for (sample, metres) in samples.iter_mut().zip(metres) {
            let passed = way[next..way.len() - 1].iter().take_while(|own| own.metres <= metres);
            let passed = &way[next..next + passed.count()];
            next += passed.len();
            let (from, to) = (&way[next - 1], &way[next]);
            let share = (metres - from.metres) / (to.metres - from.metres);
            let truth = from.mark.point + (to.mark.point - from.mark.point) * share;

            let is_spike = random.f64() < self.spikes;
            // Box and Muller's normal pair.
            let scatter = self.noise * (-2.0 * (1.0 - random.f64()).ln()).sqrt();
            let off = if is_spike { within(SPIKE_METRES, random) } else { scatter };
            let (sin, cos) = (random.f64() * std::f64::consts::TAU).sin_cos();
            lost_for =
                if random.f64() < self.gaps { within(GAP, random) } else { lost_for - self.every };
            let seen = truth + Point { x: cos, y: sin } * off;
            let is_lost = lost_for > 0.0;
            if !trace.is_empty() {
                trace.extend(passed.iter().map(|own| own.mark.point));
            }
            if self.keeps_traces && !is_lost {
                trace.resize(trace.len().max(1) + 1, truth);
            }
            *sample = Sample {
                distance: metres - *start.get_or_insert(metres),
                trace: match self.keeps_traces && !is_lost {
                    true => std::mem::replace(&mut trace, vec![truth]),
                    false => Vec::new(),
                },
                truth,
                seen,
                next_junction: to.mark.junction,
                is_spike,
                is_lost,
            };
        }
    }
}

/// How far along its way a convoy's head is.
fn head(way: &[Passage], time: f64) -> f64 {
    let next = way.partition_point(|passage| passage.arrives <= time);
    let (from, to) = (&way[next - 1], &way[next]);
    from.metres
        + (to.metres - from.metres) * ((time - from.leaves) / (to.arrives - from.leaves)).max(0.0)
}

fn within(range: std::ops::Range<f64>, random: &mut Rng) -> f64 {
    range.start + (range.end - range.start) * random.f64()
}
