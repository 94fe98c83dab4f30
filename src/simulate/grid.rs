//! A square of streets, every fifth of them a faster avenue.

use fastrand::Rng;

use super::{Streets, Waymark};
use crate::space::Point;

const STREET_SPEED: f64 = 8.0;
const AVENUE_SPEED: f64 = 14.0;

/// The most blocks that a trip goes on each axis.
const FARTHEST: i64 = 25;

pub struct StreetGrid {
    /// On each side.
    pub junctions: i64,
    pub block: f64,
}

impl StreetGrid {
    fn destination(&self, from: i64, random: &mut Rng) -> i64 {
        let mut near =
            |at: i64| random.i64((at - FARTHEST).max(0)..=(at + FARTHEST).min(self.junctions - 1));
        near(from / self.junctions) * self.junctions + near(from % self.junctions)
    }
}

impl Streets for StreetGrid {
    fn anywhere(&self, random: &mut Rng) -> i64 {
        random.i64(0..self.junctions * self.junctions)
    }

    /// A shortest way, which seldom turns, and does so onto avenues more than off them.
    fn trip(&self, from: i64, random: &mut Rng) -> Vec<Waymark> {
        let to = self.destination(from, random);
        let [mut at, goal] = [from, to].map(|id| [id % self.junctions, id / self.junctions]);
        let junction = |[x, y]: [i64; 2], speed| Waymark {
            is_junction: true,
            junction: y * self.junctions + x,
            point: Point { x: x as f64, y: y as f64 } * self.block,
            speed,
        };
        let (mut route, mut axis) = (vec![junction(at, STREET_SPEED)], random.usize(..2));
        while at != goal {
            let is_avenue = |axis: usize| at[1 - axis] % 5 == 0;
            let turns = random.f64() < if is_avenue(1 - axis) { 0.5 } else { 0.1 };
            if at[axis] == goal[axis] || (turns && at[1 - axis] != goal[1 - axis]) {
                axis = 1 - axis;
            }
            let speed = if is_avenue(axis) { AVENUE_SPEED } else { STREET_SPEED };
            at[axis] += (goal[axis] - at[axis]).signum();
            route.push(junction(at, speed));
        }
        route
    }
}
