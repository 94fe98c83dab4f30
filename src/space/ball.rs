//! Points in three dimensions, where the Earth has no seam and no pole.
//!
//! A chord grows with its arc, so whatever compares distances can use straight lines.

use std::ops::{Add, Mul, Sub};

use serde::{Deserialize, Serialize};

use super::course::arcsine;
use super::{EARTH_RADIUS, Point, Space};

/// A point on the unit sphere, or on a plane in its own units with no height.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spot(pub [f64; 3]);

/// `[0, 1, 2].map`, which the compiler too often leaves as a call.
#[inline(always)]
pub fn by_axis<T>(value: impl Fn(usize) -> T) -> [T; 3] {
    [value(0), value(1), value(2)]
}

impl Spot {
    /// The square of the chord.
    #[inline(always)]
    pub fn apart(self, other: Spot) -> f64 {
        let [x, y, z] = by_axis(|axis| self.0[axis] - other.0[axis]);
        x * x + y * y + z * z
    }

    #[inline(always)]
    pub fn dot(self, Spot([x, y, z]): Spot) -> f64 {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    /// East, north and up, on the sphere above or below it.
    pub fn compass(self) -> [Spot; 3] {
        let up @ Spot([x, y, z]) = Space::Sphere.grounded(self);
        let across = x.hypot(y);
        let (cos, sin) = if across > 0.0 { (x / across, y / across) } else { (1.0, 0.0) };
        [Spot([-sin, cos, 0.0]), Spot([-z * cos, -z * sin, across]), up]
    }
}

impl Add for Spot {
    type Output = Spot;

    #[inline(always)]
    fn add(self, other: Spot) -> Spot {
        Spot(by_axis(|axis| self.0[axis] + other.0[axis]))
    }
}

impl Sub for Spot {
    type Output = Spot;

    #[inline(always)]
    fn sub(self, other: Spot) -> Spot {
        Spot(by_axis(|axis| self.0[axis] - other.0[axis]))
    }
}

impl Mul<f64> for Spot {
    type Output = Spot;

    #[inline(always)]
    fn mul(self, factor: f64) -> Spot {
        Spot(by_axis(|axis| self.0[axis] * factor))
    }
}

impl Space {
    /// It has no branch and no call on the sphere, so a loop of these takes vector instructions.
    #[inline(always)]
    pub fn spot(self, Point { x, y }: Point) -> Spot {
        if self != Space::Sphere {
            return Spot([x, y, 0.0]);
        }
        let ((sin_lon, cos_lon), (sin_lat, cos_lat)) = (sin_cos(x), sin_cos(y));
        Spot([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat])
    }

    /// The spot on the ground above or below one. The Earth's centre takes the north pole.
    #[inline(always)]
    pub fn grounded(self, spot: Spot) -> Spot {
        match self {
            Space::Sphere if spot.dot(spot) > 1e-200 => spot * (1.0 / spot.dot(spot).sqrt()),
            Space::Sphere => Spot([0.0, 0.0, 1.0]),
            Space::Plane { .. } => spot,
        }
    }

    /// East, north and up.
    pub fn compass(self, spot: Spot) -> [Spot; 3] {
        let axes = [Spot([1.0, 0.0, 0.0]), Spot([0.0, 1.0, 0.0]), Spot([0.0, 0.0, 1.0])];
        if self == Space::Sphere { spot.compass() } else { axes }
    }

    /// The length of a unit of spots.
    pub fn metres_per_unit(self) -> f64 {
        match self {
            Space::Sphere => EARTH_RADIUS,
            Space::Plane { metres_per_unit } => metres_per_unit,
        }
    }

    /// The point under a spot, which may be a mean of others.
    pub fn under(self, Spot([x, y, z]): Spot) -> Point {
        match self {
            Space::Plane { .. } => Point { x, y },
            Space::Sphere => {
                Point { x: y.atan2(x).to_degrees(), y: z.atan2(x.hypot(y)).to_degrees() }
            }
        }
    }

    /// Metres on the ground between spots that are so far `apart`.
    #[inline(always)]
    pub fn metres(self, apart: f64) -> f64 {
        match self {
            Space::Plane { metres_per_unit } => apart.sqrt() * metres_per_unit,
            Space::Sphere => 2.0 * EARTH_RADIUS * arcsine::<false>(0.5 * apart.sqrt()),
        }
    }

    /// The farthest `apart` that spots can be, and yet be at most `metres` from each other.
    pub fn limit(self, metres: f64) -> f64 {
        let chord = match self {
            Space::Plane { metres_per_unit } => metres / metres_per_unit,
            Space::Sphere if metres >= std::f64::consts::PI * EARTH_RADIUS => return 5.0,
            Space::Sphere => 2.0 * (metres / EARTH_RADIUS / 2.0).sin(),
        };
        // Rounding leaves it a few steps off.
        let mut apart = (chord * chord).min(1e300);
        for _ in 0..64 {
            if self.metres(apart) > metres {
                apart = apart.next_down();
            } else if self.metres(apart.next_up()) <= metres {
                apart = apart.next_up();
            } else {
                break;
            }
        }
        apart
    }
}

/// Of an angle in degrees. Whole quarter turns come off exactly, so 180 and -180 are one meridian.
#[inline(always)]
pub fn sin_cos(degrees: f64) -> (f64, f64) {
    // Adding this leaves a whole number in the lowest bits, which unlike a cast suits vectors.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let rounded = degrees * (1.0 / 90.0) + ROUNDER;
    let (quarters, angle) =
        (rounded.to_bits(), (degrees - (rounded - ROUNDER) * 90.0).to_radians());
    let series =
        |terms: [f64; 9]| terms[..8].iter().rfold(terms[8], |sum, term| term + angle * angle * sum);
    let (sin, cos) = (angle * series(const { taylor(2) }), series(const { taylor(1) }));
    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    let turn = |value: f64| f64::from_bits(value.to_bits() ^ (quarters & 2) << 62);
    (turn(sin), turn(cos))
}

/// The factors of the even powers in Taylor's series for the cosine, from 1, or for the sine over its
/// angle, from 2. Within an eighth of a turn, the next term is under 1e-17.
const fn taylor(first: usize) -> [f64; 9] {
    let (mut terms, mut at) = ([1.0; 9], 1);
    while at < terms.len() {
        let n = first + 2 * at - 2;
        terms[at] = -terms[at - 1] / (n * (n + 1)) as f64;
        at += 1;
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chords_give_the_great_circle_and_limits_are_the_last_that_fit() {
        let (mut random, space) = (fastrand::Rng::with_seed(6), Space::Sphere);
        for _ in 0..50_000 {
            let a = Point { x: random.f64() * 540.0 - 180.0, y: random.f64() * 170.0 - 90.0 };
            let step = Point { x: random.f64(), y: random.f64() };
            let b = a + step * 10f64.powf(1.0 - 8.0 * random.f64());
            let apart = space.spot(a).apart(space.spot(b));
            assert!((space.metres(apart) - space.distance(a, b)).abs() < 2e-8, "{a:?} {b:?}");
            assert!(space.limit(space.metres(apart)) >= apart);
            assert!(space.limit(space.metres(apart).next_down()) < apart);
        }
    }
}
