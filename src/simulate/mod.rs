//! Traffic on a network, after Brinkhoff (2002): each convoy drives to a junction that it picks at
//! random, at the speed of each road, and then picks another.

mod streets;

use fastrand::Rng;
use serde::Deserialize;
pub use streets::StreetGrid;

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
}

#[derive(Clone, Copy)]
pub struct Junction {
    pub id: i64,
    /// In metres.
    pub point: Point,
    /// On the road that leads to it.
    pub speed: f64,
}

pub trait Network: Sync {
    fn anywhere(&self, random: &mut Rng) -> i64;
    /// Where a trip from a junction might go.
    fn destination(&self, from: i64, random: &mut Rng) -> i64;
    /// It includes both ends.
    fn route(&self, from: i64, to: i64, random: &mut Rng) -> Vec<Junction>;
}

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub truth: Point,
    pub seen: Point,
    pub next_junction: i64,
    pub is_spike: bool,
    pub is_lost: bool,
}

/// A junction on a convoy's way: how far along it is, and when the head reaches and leaves it.
struct Passage {
    junction: Junction,
    metres: f64,
    arrives: f64,
    leaves: f64,
}

impl Traffic {
    /// Track after track, a sample for each tick. A convoy's depend only on the seed and its number.
    pub fn run(&self, network: &impl Network) -> Vec<Sample> {
        let mut samples = parallel::collect(self.tracks * self.ticks, |_| Sample::default());
        let convoys = samples.chunks_mut(self.group_size * self.ticks).enumerate();
        parallel::tasks(convoys, |(number, samples)| {
            let random = &mut Rng::with_seed(
                Rng::with_seed(self.seed).u64(..) ^ Rng::with_seed(number as u64).u64(..),
            );
            let (way, start) = self.drive(network, random);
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
    fn drive(&self, network: &impl Network, random: &mut Rng) -> (Vec<Passage>, f64) {
        let (pace, mut at) = (within(0.8..1.2, random), network.anywhere(random));
        let (mut way, mut start): (Vec<Passage>, _) = (Vec::new(), None);
        let duration = self.ticks as f64 * self.every;
        loop {
            let route = network.route(at, network.destination(at, random), random);
            for (step, &junction) in route.iter().enumerate().skip(usize::from(!way.is_empty())) {
                let (metres, arrives) = way.last().map_or((0.0, 0.0), |last| {
                    let Point { x, y } = junction.point - last.junction.point;
                    (last.metres + x.hypot(y), last.leaves + x.hypot(y) / junction.speed / pace)
                });
                let wait = match step + 1 == route.len() {
                    true => within(REST, random) * f64::from(self.stops > 0.0),
                    false => within(WAIT, random) * f64::from(random.f64() < self.stops),
                };
                way.push(Passage { junction, metres, arrives, leaves: arrives + wait });
                if metres >= self.spread {
                    let start = *start.get_or_insert_with(|| arrives + within(0.0..60.0, random));
                    if arrives > start + duration {
                        return (way, start);
                    }
                }
                at = junction.id;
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
        let (mut next, mut lost_for) = (1, 0.0);
        for (sample, metres) in samples.iter_mut().zip(metres) {
            next += way[next..way.len() - 1].iter().take_while(|own| own.metres <= metres).count();
            let (from, to) = (&way[next - 1], &way[next]);
            let share = (metres - from.metres) / (to.metres - from.metres);
            let truth = from.junction.point + (to.junction.point - from.junction.point) * share;

            let is_spike = random.f64() < self.spikes;
            // Box and Muller's normal pair.
            let scatter = self.noise * (-2.0 * (1.0 - random.f64()).ln()).sqrt();
            let off = if is_spike { within(SPIKE_METRES, random) } else { scatter };
            let (sin, cos) = (random.f64() * std::f64::consts::TAU).sin_cos();
            lost_for =
                if random.f64() < self.gaps { within(GAP, random) } else { lost_for - self.every };
            let seen = truth + Point { x: cos, y: sin } * off;
            *sample = Sample {
                truth,
                seen,
                next_junction: to.junction.id,
                is_spike,
                is_lost: lost_for > 0.0,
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
