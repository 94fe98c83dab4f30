//! Geohash cells: the world halved by longitude, then latitude, then longitude again, and so on.

use serde::{Deserialize, Serialize};

use super::{Point, wrap};

pub const MOST_BITS: u8 = 60;
pub const BITS_PER_CHARACTER: u8 = 5;

const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
const AXIS_BITS: u8 = MOST_BITS / 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// The halvings, the first of them highest.
    pub code: u64,
    pub bits: u8,
}

impl Cell {
    /// A cell holds its west and south edges, and at the world's end the others too.
    #[inline(always)]
    pub fn of(point: Point, bits: u8) -> Self {
        let finest =
            spread(finest_step(wrap(point.x), 360.0)) << 1 | spread(finest_step(point.y, 180.0));
        Self { code: finest >> (MOST_BITS - bits), bits }
    }

    /// None unless it is 1 to 12 characters of the alphabet, in either case.
    pub fn parse(text: &str) -> Option<Self> {
        let length = u8::try_from(text.len()).ok().filter(|length| (1..=12).contains(length))?;
        let code = text.bytes().try_fold(0, |code, character| {
            let digit = ALPHABET.binary_search(&character.to_ascii_lowercase()).ok()?;
            Some(code << BITS_PER_CHARACTER | digit as u64)
        })?;
        Some(Self { code, bits: length * BITS_PER_CHARACTER })
    }

    /// Appends its label, which leaves out any bits past the last whole character.
    #[inline(always)]
    pub fn write_label(self, text: &mut Vec<u8>) {
        let end = text.len() + usize::from(self.bits / BITS_PER_CHARACTER);
        // A copy of fixed length is far quicker.
        text.extend_from_slice(&self.characters());
        text.truncate(end);
    }

    /// The longest label of its south-west corner.
    #[inline(always)]
    pub fn characters(self) -> [u8; 12] {
        let finest = self.finest();
        std::array::from_fn(|place| ALPHABET[(finest >> (55 - 5 * place)) as usize % 32])
    }

    /// Its width and height in degrees.
    pub fn size(bits: u8) -> Point {
        Point {
            x: 360.0 / (1u64 << bits.div_ceil(2)) as f64,
            y: 180.0 / (1u64 << (bits / 2)) as f64,
        }
    }

    pub fn south_west(self) -> Point {
        let (finest, step) = (self.finest(), Self::size(MOST_BITS));
        let steps = Point { x: squash(finest >> 1) as f64, y: squash(finest) as f64 };
        Point { x: steps.x * step.x - 180.0, y: steps.y * step.y - 90.0 }
    }

    pub fn center(self) -> Point {
        self.south_west() + Self::size(self.bits) * 0.5
    }

    /// The cell that many to the east and north. There is none past a pole.
    pub fn neighbor(self, east: i8, north: i8) -> Option<Self> {
        let size = Self::size(self.bits);
        let point =
            self.center() + Point { x: size.x * f64::from(east), y: size.y * f64::from(north) };
        (point.y.abs() < 90.0).then(|| Self::of(point, self.bits))
    }

    #[inline(always)]
    fn finest(self) -> u64 {
        self.code << (MOST_BITS - self.bits)
    }
}

/// Which of the finest steps across `extent` holds `degrees`, exactly as halving would find.
#[inline(always)]
fn finest_step(degrees: f64, extent: f64) -> u64 {
    const HALF: f64 = (1 << (AXIS_BITS - 1)) as f64;
    // Adding this leaves a whole number in the lowest bits, which unlike a cast suits vectors.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let step = extent / HALF / 2.0;
    // The nearest edge is at most one step too far, and a whole number of steps is exact.
    let nearest = (degrees * (1.0 / step) + ROUNDER) - ROUNDER;
    let below = nearest - if nearest * step > degrees { 1.0 } else { 0.0 };
    let below = if below > -HALF { below } else { -HALF };
    let below = if below < HALF { below } else { HALF - 1.0 };
    (below + (HALF + ROUNDER)).to_bits() % (1 << AXIS_BITS)
}

const SPREADS: [(u32, u64); 5] = [
    (16, 0x0000_ffff_0000_ffff),
    (8, 0x00ff_00ff_00ff_00ff),
    (4, 0x0f0f_0f0f_0f0f_0f0f),
    (2, 0x3333_3333_3333_3333),
    (1, 0x5555_5555_5555_5555),
];

/// Puts a zero above each bit.
#[inline(always)]
fn spread(bits: u64) -> u64 {
    SPREADS.iter().fold(bits, |bits, (shift, mask)| (bits | bits << shift) & mask)
}

/// Every other bit, from the lowest.
#[inline]
fn squash(bits: u64) -> u32 {
    let halve = |bits: u64, &(shift, mask): &(u32, u64)| (bits & mask) | (bits & mask) >> shift;
    SPREADS.iter().rev().fold(bits, halve) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_halving(point: Point, bits: u8) -> u64 {
        let mut axes = [(point.x, -180.0, 180.0), (point.y, -90.0, 90.0)];
        (0..usize::from(bits)).fold(0, |code, bit| {
            let (value, low, high) = &mut axes[bit % 2];
            let middle = (*low + *high) / 2.0;
            *(if *value >= middle { low } else { high }) = middle;
            code << 1 | u64::from(*value >= middle)
        })
    }

    #[test]
    fn cells_are_those_that_halving_finds_even_on_their_edges() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..50_000 {
            let bits = random.u8(1..=MOST_BITS);
            let inside = Point { x: random.f64() * 360.0 - 180.0, y: random.f64() * 180.0 - 90.0 };
            let corner = Cell::of(inside, bits).south_west();
            let short = Point { x: corner.x.next_down().max(-180.0), y: corner.y.next_down() };
            assert_eq!(Cell::of(corner, bits), Cell::of(inside, bits));
            for point in [inside, corner, short, Point { x: 180.0, y: 90.0 }] {
                assert_eq!(Cell::of(point, bits).code, by_halving(point, bits), "{point:?} {bits}");
            }
        }
    }
}
