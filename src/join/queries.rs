//! What is asked at one tick, and of whom.

use super::movers::Movers;
use crate::space::{Space, Spot};
use crate::sweep::Present;

/// One side at a tick, in the order of the ids.
#[derive(Clone, Copy)]
pub struct Cast<'a> {
    pub spots: &'a [Spot],
    pub present: Present<'a, Movers>,
}

#[derive(Clone, Copy)]
pub struct Queries<'a> {
    pub space: Space,
    pub spots: &'a [Spot],
    /// How far apart an object may be: one for each, or one for all. Negative finds nothing.
    pub limits: &'a [f64],
    /// No limit counts as more than this.
    pub most: f64,
    /// For each, half the width and height of its box, if they have boxes.
    pub boxes: &'a [[f64; 2]],
    pub are_objects: bool,
}

#[derive(Clone, Copy)]
pub struct Query {
    pub place: u32,
    pub spot: Spot,
    pub limit: f64,
}

impl Queries<'_> {
    #[inline(always)]
    pub fn get(&self, place: u32) -> Query {
        Query {
            place,
            spot: self.spots[place as usize],
            limit: self.own_limit(place).min(self.most),
        }
    }

    #[inline(always)]
    pub fn own_limit(&self, place: u32) -> f64 {
        self.limits[(place as usize).min(self.limits.len() - 1)]
    }

    pub fn is_flat(&self) -> bool {
        self.space != Space::Sphere
    }

    /// The median range, as a chord.
    pub fn usual_chord(&self) -> f64 {
        let sample = self.limits.iter().step_by(self.limits.len() / 64 + 1);
        let mut sample = Vec::from_iter(sample.map(|limit| limit.clamp(0.0, self.most)));
        let middle = sample.len() / 2;
        sample.select_nth_unstable_by(middle, f64::total_cmp).1.sqrt()
    }
}
