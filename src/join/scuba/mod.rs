//! SCUBA (Nehme and Rundensteiner, EDBT 2006): objects and queries that move together are joined
//! together. Each tick has three phases:
//!
//! 1. `clusters` are maintained;
//! 2. the `join` runs between clusters, and within those that overlap;
//! 3. clusters are moved along their velocity, to where the next tick should find them.

mod clusters;
mod join;

pub use clusters::{Cluster, ClusterOptions, Clustering, HOMELESS, Motion};
use serde::{Deserialize, Serialize};

use self::join::ClusterJoin;
use super::queries::{Cast, Queries};
use crate::parallel;
use crate::space::Spot;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scuba {
    clusters: Vec<Cluster>,
    /// For each side, by number.
    members: [Vec<Member>; 2],
    /// How many ticks it has seen.
    turn: u32,
}

/// A track as of the tick at which it was last seen.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Member {
    turn: u32,
    home: u32,
    spot: Spot,
}

impl Scuba {
    pub fn finder(
        &mut self,
        clustering: &Clustering,
        sides: &[Cast],
        queries: &Queries,
        shed: f64,
    ) -> ClusterJoin {
        let objects = sides[0].spots.len();
        let count = sides.iter().map(|side| side.spots.len()).sum();
        let known = |at: usize| {
            let (side, place) = if at < objects { (0, at) } else { (1, at - objects) };
            let (Cast { spots, present }, rate) = (sides[side], 1.0 / clustering.seconds);
            let number = present.numbers[place];
            let member =
                self.members[side].get(number as usize).filter(|own| own.turn == self.turn);
            let velocity = member.map_or(Spot::default(), |own| (spots[place] - own.spot) * rate);
            let motion = Motion::new(spots[place], velocity, present.tracks.readings(number)[2]);
            (motion, member.map_or(HOMELESS, |own| own.home))
        };
        let (tracks, mut homes): (Vec<_>, Vec<_>) =
            parallel::collect(count, known).into_iter().unzip();
        clustering.maintain(&mut self.clusters, &tracks, &mut homes, self.turn as usize);

        let homes = [&homes[..objects], &homes[if sides.len() > 1 { objects } else { 0 }..]];
        let join = ClusterJoin::new(
            &self.clusters,
            homes,
            sides[0].spots,
            queries,
            shed * clustering.chord,
        );

        self.turn = self.turn.wrapping_add(1).max(1);
        for ((members, side), homes) in self.members.iter_mut().zip(sides).zip(homes) {
            let highest = side.present.numbers.iter().max().map_or(0, |&number| number as usize);
            members.resize(members.len().max(highest + 1), Member::default());
            for ((&number, &spot), &home) in side.present.numbers.iter().zip(side.spots).zip(homes)
            {
                members[number as usize] = Member { turn: self.turn, home, spot };
            }
        }
        for Cluster { motion, .. } in &mut self.clusters {
            motion.spot = motion.spot + motion.velocity * clustering.seconds;
        }
        join
    }
}
