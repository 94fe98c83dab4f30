//! Is a point within a fixed distance of an anchor? Exact, and nearly always without trigonometry.
//!
//! A flat estimate of the distance settles every point that is clearly inside or outside. Only
//! those within the estimate's error of the rim, near a pole or across the antimeridian pay for
//! the great circle.

use std::ops::{Add, Mul};

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x8, mask64x2};

use super::{EARTH_RADIUS, Point, Space, wrap};

/// Past this latitude, offsets are taken on a chart around the pole.
const POLAR_LATITUDE: f64 = 89.0;

/// The estimate is used up to this latitude, from where nothing in reach is polar.
const FLAT_LATITUDE: f64 = 88.5;

/// Any estimate over this may span more than half a turn, so that the other way round is shorter.
const FARTHEST_DEGREES: f64 = 4.5;

/// The cosine of a latitude as a cubic in its square: a minimax fit, within 0.0021% up to 89°.
const COSINE: [f64; 4] =
    [0.999_979_296_41, -1.522_570_494_7e-4, 3.842_410_329_6e-9, -3.537_476_587_6e-14];
const CONSTANT: [f64; 4] = [1.0, 0.0, 0.0, 0.0];

#[derive(Clone, Copy, Debug)]
pub struct Reach {
    space: Space,
    metres: f64,
    /// Squared flat estimates, in units of y, that settle the question.
    surely_inside: f64,
    surely_outside: [f64; 2],
    /// The lengths of a unit of x and of y, in units of y, as cubics in the square of y.
    scales: [[f64; 2]; 4],
    /// The largest square of y at which that holds.
    flat_within: f64,
}

/// Where a point lies from an anchor, on a chart with no seam, so that offsets can be averaged.
pub type Offset = Point;

/// What is certain of several points, a bit each. If it is neither, only the exact distance can tell.
pub struct Estimates {
    pub inside: u64,
    pub outside: u64,
}

impl Reach {
    pub fn new(space: Space, metres: f64) -> Self {
        let (radius, error, x_scale, flat, farthest) = match space {
            Space::Plane { metres_per_unit } => {
                (metres / metres_per_unit, 1e-9, CONSTANT, 1e50, f64::INFINITY)
            }
            Space::Sphere => {
                // Within the reach, the cosine of latitude changes by at most the angle. The
                // constant covers the cubic's own error.
                let angle = metres / EARTH_RADIUS;
                let error = 2.0 * angle / FLAT_LATITUDE.to_radians().cos() + 2e-4;
                (angle.to_degrees(), error, COSINE, FLAT_LATITUDE, FARTHEST_DEGREES)
            }
        };
        Self {
            space,
            metres,
            surely_inside: radius.powi(2) * (1.0 - error),
            surely_outside: [radius.powi(2) * (1.0 + error), farthest.powi(2)],
            scales: std::array::from_fn(|power| [x_scale[power], CONSTANT[power]]),
            // A reach of tens of kilometres is nowhere flat enough.
            flat_within: if error < 0.5 { flat * flat } else { -1.0 },
        }
    }

    pub fn space(&self) -> Space {
        self.space
    }

    /// Judges eight differences of coordinates, given the `y` of either end.
    #[inline(always)]
    pub fn estimates<S: Simd>(&self, dx: f64x8<S>, dy: f64x8<S>, y: f64x8<S>) -> Estimates {
        let (squared, is_flat) = (self.squared(dx, dy, y), (y * y).simd_le(self.flat_within));
        let [nearest, farthest] = self.surely_outside;
        Estimates {
            inside: (is_flat & squared.simd_le(self.surely_inside)).to_bitmask(),
            outside: (is_flat & squared.simd_gt(nearest) & squared.simd_lt(farthest)).to_bitmask(),
        }
    }

    /// Judges one offset, held as x and y side by side. If that settles it, returns a mask that
    /// is true in both lanes for a point inside. No branch depends on which it is.
    #[inline(always)]
    pub fn estimate<S: Simd>(&self, simd: S, offset: f64x2<S>, y: f64) -> Option<mask64x2<S>> {
        let square = f64x2::splat(simd, y * y);
        let [a, b, c, d] = self.scales.map(|pair| f64x2::load_array(simd, pair));
        let scaled = offset * square.mul_add(d, c).mul_add(square * square, square.mul_add(b, a));
        let squared = scaled * scaled + (scaled * scaled).reverse();
        let [nearest, farthest] = self.surely_outside;
        let inside = squared.simd_le(self.surely_inside);
        let settled = (inside | squared.simd_gt(nearest)) & squared.simd_lt(farthest);
        (settled & square.simd_le(self.flat_within)).all_true().then_some(inside)
    }

    #[inline(always)]
    fn squared<T>(&self, dx: T, dy: T, y: T) -> T
    where
        T: Copy + Add<Output = T> + Mul<Output = T> + Add<f64, Output = T> + Mul<f64, Output = T>,
    {
        let ([a, b, c, d], square) = (self.scales.map(|[x, _]| x), y * y);
        let east = dx * ((square * b + a) + (square * d + c) * (square * square));
        east * east + dy * dy
    }

    /// The offset of `point` if it is within reach of `anchor`. The rim is inside.
    #[inline]
    pub fn offset(&self, anchor: Point, point: Point) -> Option<Offset> {
        let (offset, [nearest, farthest]) = (point - anchor, self.surely_outside);
        if point.y * point.y <= self.flat_within {
            let squared = self.squared(offset.x, offset.y, point.y);
            if squared <= self.surely_inside {
                return Some(offset);
            } else if nearest < squared && squared < farthest {
                return None;
            }
        }
        self.exact_offset(anchor, point)
    }

    #[cold]
    fn exact_offset(&self, anchor: Point, point: Point) -> Option<Offset> {
        if self.space.distance(anchor, point) > self.metres {
            return None;
        }
        if self.is_polar(anchor) {
            return Some(seen_from_pole(anchor, point) - seen_from_pole(anchor, anchor));
        }
        let Offset { x, y } = point - anchor;
        Some(Offset { x: if self.space == Space::Sphere { wrap(x) } else { x }, y })
    }

    /// The point at `offset`. Longitudes run from 0 to 360 if `eastings`, else from -180 to 180.
    pub fn point_at(&self, anchor: Point, offset: Offset, eastings: bool) -> Point {
        if self.space != Space::Sphere {
            return anchor + offset;
        }
        let Point { x, y } = if self.is_polar(anchor) && offset != Offset::default() {
            let seen = seen_from_pole(anchor, anchor) + offset;
            Point {
                x: seen.y.atan2(seen.x).to_degrees(),
                y: (90.0 - seen.x.hypot(seen.y)) * anchor.y.signum(),
            }
        } else {
            anchor + offset
        };
        let x = match eastings {
            true if (0.0..=360.0).contains(&x) => x,
            true => x.rem_euclid(360.0),
            false => wrap(x),
        };
        Point { x, y }
    }

    fn is_polar(&self, anchor: Point) -> bool {
        self.space == Space::Sphere && anchor.y.abs() > POLAR_LATITUDE
    }
}

/// `point` on an azimuthal chart around the anchor's pole, in degrees of arc.
fn seen_from_pole(anchor: Point, point: Point) -> Point {
    let arc = 90.0 - point.y * anchor.y.signum();
    let (sin, cos) = point.x.to_radians().sin_cos();
    Point { x: arc * cos, y: arc * sin }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The point `metres` from `from` along a bearing in radians.
    fn travel(from: Point, bearing: f64, metres: f64) -> Point {
        let (lat, arc) = (from.y.to_radians(), metres / EARTH_RADIUS);
        let sin_lat = lat.sin() * arc.cos() + lat.cos() * arc.sin() * bearing.cos();
        let east = bearing.sin() * arc.sin() * lat.cos();
        let turn = east.atan2(arc.cos() - lat.sin() * sin_lat).to_degrees();
        Point { x: wrap(from.x + turn), y: sin_lat.clamp(-1.0, 1.0).asin().to_degrees() }
    }

    #[test]
    fn the_estimate_never_changes_the_answer() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300_000 {
            let metres = 10f64.powf(random.f64() * 8.0 - 1.0);
            let latitude = [90.0 * random.f64(), 87.0 + 3.0 * random.f64()][random.usize(..2)];
            let from = Point {
                x: [360.0 * random.f64() - 180.0, 180.0, 359.9999][random.usize(..3)],
                y: if random.bool() { latitude } else { -latitude },
            };
            let off_rim = (random.f64() - 0.5) * 10f64.powf(-5.0 * random.f64());
            let to = travel(from, random.f64() * 6.3, metres * (1.0 + off_rim));

            let reach = Reach::new(Space::Sphere, metres);
            let inside = Space::Sphere.distance(from, to) <= metres;
            assert_eq!(reach.offset(from, to).is_some(), inside, "{from:?} {to:?}");
            assert_eq!(reach.offset(to, from).is_some(), inside, "{to:?} {from:?}");
        }
    }

    #[test]
    fn an_offset_leads_back_to_its_point() {
        let reach = Reach::new(Space::Sphere, 1000.0);
        for (x, y) in [(10.0, 50.0), (179.9999, 10.0), (30.0, 89.9999), (-70.0, -89.5)] {
            let anchor = Point { x, y };
            let to = travel(anchor, 1.0, 500.0);
            let back = reach.point_at(anchor, reach.offset(anchor, to).unwrap(), false);
            assert!((back.x - to.x).abs() < 1e-7 && (back.y - to.y).abs() < 1e-9);
        }
    }
}
