//! Moving clusters, leader-follower: a track joins the nearest cluster that it fits, or founds one.

use serde::{Deserialize, Serialize};

use crate::join::movers::Ticking;
use crate::parallel;
use crate::space::{Space, Spot, by_axis};

pub const HOMELESS: u32 = u32::MAX;

/// Each tick, one cluster in this many looks for another to merge into.
const MERGE_TURNS: usize = 8;

#[derive(Clone, Debug, Deserialize)]
pub struct ClusterOptions {
    cluster_dist: f64,
    cluster_speed: f64,
    pub has_destinations: bool,
}

/// What makes a track fit a cluster, in the units of spots and in seconds.
pub struct Clustering {
    pub space: Space,
    pub chord: f64,
    speed: f64,
    has_destinations: bool,
    /// From one tick to the next.
    pub seconds: f64,
}

/// A track, or a cluster as a whole.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Motion {
    pub spot: Spot,
    pub velocity: Spot,
    pub speed: f64,
    pub destination: u32,
}

impl Motion {
    #[inline(always)]
    pub fn new(spot: Spot, velocity: Spot, destination: f64) -> Self {
        Self {
            spot,
            velocity,
            speed: velocity.dot(velocity).sqrt(),
            destination: destination as u32,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cluster {
    /// The mean of its members'.
    pub motion: Motion,
    pub count: u32,
}

impl Clustering {
    pub fn new(options: &ClusterOptions, ticking: &Ticking) -> Self {
        let chord = |metres: f64| ticking.space.limit(metres).sqrt();
        Self {
            space: ticking.space,
            chord: chord(options.cluster_dist),
            speed: chord(options.cluster_speed),
            has_destinations: options.has_destinations,
            seconds: ticking.every as f64 * ticking.seconds_per_tick,
        }
    }

    /// Without destinations, headings must be within 45°, unless both are too slow to have one.
    #[inline(always)]
    fn fits(&self, cluster: &Motion, track: &Motion) -> bool {
        let (along, speeds) = (cluster.velocity.dot(track.velocity), cluster.speed * track.speed);
        let is_slow = cluster.speed.max(track.speed) <= self.speed / 4.0;
        let goes_along = match self.has_destinations {
            true => cluster.destination == track.destination,
            false => is_slow | (along > std::f64::consts::FRAC_1_SQRT_2 * speeds),
        };
        goes_along
            & ((cluster.speed - track.speed).abs() <= self.speed)
            & (cluster.spot.apart(track.spot) <= self.chord * self.chord)
    }

    /// Brings `clusters` and `homes`, each track's cluster, up to date with `tracks`. A track stays
    /// while it fits. Those that leave one cluster together split off together, and a cluster that
    /// all have left expires. `turn` says which clusters may merge into others.
    pub fn maintain(
        &self,
        clusters: &mut Vec<Cluster>,
        tracks: &[Motion],
        homes: &mut [u32],
        turn: usize,
    ) {
        let stays = parallel::collect(tracks.len(), |at| {
            clusters.get(homes[at] as usize).is_some_and(|own| self.fits(&own.motion, &tracks[at]))
        });
        clusters.iter_mut().for_each(|cluster| cluster.count = 0);
        for (&home, _) in homes.iter().zip(&stays).filter(|(_, stays)| **stays) {
            clusters[home as usize].count += 1;
        }
        let (mut grid, known) = (ClusterGrid::new(self), clusters.len());
        (0..known)
            .filter(|&own| clusters[own].count > 0)
            .for_each(|own| grid.add(own, &clusters[own].motion));

        // Where the last to leave each cluster went, and then where the last newcomer did.
        let mut heirs = vec![HOMELESS; known + 1];
        for (at, track) in tracks.iter().enumerate().filter(|&(at, _)| !stays[at]) {
            let heir = &mut heirs[known.min(homes[at] as usize)];
            let follows = homes[at] != HOMELESS
                && clusters.get(*heir as usize).is_some_and(|own| self.fits(&own.motion, track));
            if !follows {
                *heir = grid.nearest(clusters, track, |_| true).unwrap_or_else(|| {
                    grid.add(clusters.len(), track);
                    clusters.push(Cluster { motion: *track, count: 0 });
                    clusters.len() - 1
                }) as u32;
            }
            homes[at] = *heir;
            clusters[*heir as usize].take_in(track);
        }

        let mut moves = Vec::from_iter(0..clusters.len());
        for own in (turn % MERGE_TURNS..known).step_by(MERGE_TURNS) {
            let Cluster { motion, count } = clusters[own];
            let is_larger = |other: usize| {
                other != own && moves[other] == other && clusters[other].count >= count
            };
            // One that has taken in another this tick stays, so that no move leads to a move.
            if count > 0
                && count < u32::MAX
                && let Some(other) = grid.nearest(clusters, &motion, is_larger)
            {
                (moves[own], clusters[other].count) = (other, u32::MAX);
            }
        }
        homes.iter_mut().for_each(|home| *home = moves[*home as usize] as u32);
        self.recenter(clusters, tracks, homes);
    }

    /// Makes each cluster the mean of its tracks, numbered in the order of their first.
    fn recenter(&self, clusters: &mut Vec<Cluster>, tracks: &[Motion], homes: &mut [u32]) {
        let mut numbers = vec![HOMELESS; clusters.len()];
        clusters.clear();
        for (track, home) in tracks.iter().zip(homes) {
            let number = &mut numbers[*home as usize];
            if *number == HOMELESS {
                *number = clusters.len() as u32;
                clusters.push(Cluster { motion: *track, count: 1 });
            } else {
                let Cluster { motion, count } = &mut clusters[*number as usize];
                (motion.spot, motion.velocity) =
                    (motion.spot + track.spot, motion.velocity + track.velocity);
                *count += 1;
            }
            *home = *number;
        }
        for Cluster { motion, count } in clusters.iter_mut().filter(|cluster| cluster.count > 1) {
            let share = 1.0 / f64::from(*count);
            let spot = self.space.grounded(motion.spot * share);
            *motion = Motion::new(spot, motion.velocity * share, motion.destination.into());
        }
    }
}

impl Cluster {
    #[inline(always)]
    fn take_in(&mut self, track: &Motion) {
        self.count += 1;
        let (Motion { spot, velocity, destination, .. }, share) =
            (self.motion, 1.0 / f64::from(self.count));
        let (spot, velocity) =
            (spot + (track.spot - spot) * share, velocity + (track.velocity - velocity) * share);
        self.motion = Motion::new(spot, velocity, destination.into());
    }
}

/// Clusters by their cell and destination. Cells are twice as wide as a cluster reaches.
struct ClusterGrid<'a> {
    clustering: &'a Clustering,
    last_in: foldhash::HashMap<([i32; 3], u32), u32>,
    /// By cluster, the one before it in its cell.
    before: Vec<u32>,
}

impl<'a> ClusterGrid<'a> {
    fn new(clustering: &'a Clustering) -> Self {
        Self { clustering, last_in: Default::default(), before: Vec::new() }
    }

    #[inline(always)]
    fn cell(&self, spot: Spot, shift: f64) -> [i32; 3] {
        by_axis(|at| (spot.0[at] / self.clustering.chord / 2.0 + shift + 1e12) as i64 as i32)
    }

    fn add(&mut self, number: usize, motion: &Motion) {
        self.before.resize(number + 1, HOMELESS);
        let key = (self.cell(motion.spot, 0.0), motion.destination);
        self.before[number] = self.last_in.insert(key, number as u32).unwrap_or(HOMELESS);
    }

    fn nearest(
        &self,
        clusters: &[Cluster],
        track: &Motion,
        wanted: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (mut corner, mut best) = (self.cell(track.spot, -0.5), None);
        let is_flat = self.clustering.space != Space::Sphere;
        corner[2] = if is_flat { self.cell(track.spot, 0.0)[2] } else { corner[2] };
        for step in 0..if is_flat { 4 } else { 8 } {
            let cell = by_axis(|axis| corner[axis].wrapping_add(step >> axis & 1));
            let mut number =
                self.last_in.get(&(cell, track.destination)).map_or(usize::MAX, |&n| n as usize);
            while let Some(Cluster { motion, .. }) = clusters.get(number) {
                let candidate = (motion.spot.apart(track.spot), number);
                if self.clustering.fits(motion, track)
                    && wanted(number)
                    && best.is_none_or(|best| candidate < best)
                {
                    best = Some(candidate);
                }
                number = self.before[number] as usize;
            }
        }
        best.map(|(_, number)| number)
    }
}
