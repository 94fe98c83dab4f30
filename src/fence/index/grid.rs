//! One level of the index: cells on the lattice, a power of two on each side.

use std::ops::RangeInclusive;

use super::lattice::{BITS, Site};

#[derive(Clone, Copy)]
pub struct Grid {
    pub corner: Site,
    pub shifts: [u8; 2],
    pub bits: [u8; 2],
}

/// A column and a row. They are -1 or the grid's size for what is off it.
pub type Place = [i32; 2];

impl Grid {
    /// Over all the lattice.
    pub fn whole(bits: [u8; 2]) -> Grid {
        Grid { corner: [0; 2], shifts: both(|axis| BITS - bits[axis]), bits }
    }

    /// None if that leaves a single cell.
    pub fn divided(self, bits: [u8; 2]) -> Option<Grid> {
        let bits = both(|axis| bits[axis].min(self.shifts[axis]));
        let shifts = both(|axis| self.shifts[axis] - bits[axis]);
        (bits != [0; 2]).then_some(Grid { shifts, bits, ..self })
    }

    pub fn only(self, cell: usize) -> Grid {
        let place = [cell as i32 & (self.size()[0] - 1), cell as i32 >> self.bits[0]];
        Grid { corner: self.corner_of(place), bits: [0; 2], ..self }
    }

    #[inline(always)]
    pub fn size(&self) -> Place {
        both(|axis| 1 << self.bits[axis])
    }

    #[inline(always)]
    pub fn corner_of(&self, place: Place) -> Site {
        both(|axis| self.corner[axis] + (i64::from(place[axis]) << self.shifts[axis]))
    }

    #[inline(always)]
    pub fn place(&self, site: Site) -> Place {
        let steps = |axis: usize| (site[axis] - self.corner[axis]) >> self.shifts[axis];
        both(|axis| steps(axis).clamp(-1, self.size()[axis].into()) as i32)
    }

    #[inline(always)]
    pub fn cell(&self, [column, row]: Place) -> usize {
        (row << self.bits[0] | column) as usize
    }

    #[inline(always)]
    pub fn clip(&self, axis: usize, first: i32, last: i32) -> RangeInclusive<i32> {
        first.max(0)..=last.min(self.size()[axis] - 1)
    }
}

/// `[0, 1].map`, which the compiler too often leaves as a call.
#[inline(always)]
pub fn both<T>(value: impl Fn(usize) -> T) -> [T; 2] {
    [value(0), value(1)]
}
