//! Coordinates as integers. A greater coordinate never gets a lesser integer.

use crate::fence::edge::Extent;
use crate::space::Point;

pub const BITS: u8 = 40;
const LAST: f64 = ((1u64 << BITS) - 1) as f64;

pub type Site = [i64; 2];

/// What is off it takes the nearest site on its rim.
#[derive(Clone, Copy)]
pub struct Lattice {
    origin: Point,
    scale: Point,
    /// More than rounding can move a coordinate, in its own units.
    pub slack: Point,
}

impl Lattice {
    /// A little larger than `extent`, so that the rim's cells are mostly empty.
    pub fn around(Extent { low, high }: Extent) -> Self {
        let magnitude = Point { x: high.x.max(-low.x), y: high.y.max(-low.y) };
        let slack =
            (high - low) * (2.0 / LAST) + magnitude * 1e-14 + Point { x: 1e-100, y: 1e-100 };
        let margin = (high - low) / 64.0 + slack * 1e3;
        let size = high - low + margin * 2.0;
        Self { origin: low - margin, scale: Point { x: LAST / size.x, y: LAST / size.y }, slack }
    }

    #[inline(always)]
    pub fn site(&self, point: Point) -> Site {
        // Adding this leaves a whole number in the lowest bits, which unlike a cast suits vectors.
        const ROUNDER: f64 = (1u64 << 52) as f64;
        let whole = |steps: f64| {
            let steps = if steps > 0.0 { steps } else { 0.0 };
            ((if steps < LAST { steps } else { LAST }) + ROUNDER).to_bits() as i64 & !(-1 << BITS)
        };
        let Point { x, y } = point - self.origin;
        [whole(x * self.scale.x), whole(y * self.scale.y)]
    }

    /// To within the slack.
    #[inline(always)]
    pub fn point(&self, [x, y]: Site) -> Point {
        self.origin + Point { x: x as f64 / self.scale.x, y: y as f64 / self.scale.y }
    }
}
