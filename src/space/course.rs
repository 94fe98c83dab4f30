//! Distances and bearings along a track, where steps are short and each point is used twice.

use serde::{Deserialize, Serialize};

use super::{EARTH_RADIUS, Point, Space, exact_bearing, sin_cos, wrap};

/// Below this angle in radians, about 60 km, a few terms of a series are as good as a float gets.
const SMALL_ANGLE: f64 = 0.005;

/// A point with the sine and cosine of its latitude.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Waypoint {
    pub point: Point,
    sin: f64,
    cos: f64,
}

impl Space {
    #[inline(always)]
    pub fn waypoint(self, point: Point) -> Waypoint {
        let (sin, cos) = if self == Space::Sphere { sin_cos(point.y) } else { (0.0, 1.0) };
        Waypoint { point, sin, cos }
    }

    /// Metres from one to the other.
    #[inline]
    pub fn step(self, from: Waypoint, to: Waypoint) -> f64 {
        if self == Space::Sphere {
            arc::<false>(from, to)
        } else {
            self.distance(from.point, to.point)
        }
    }

    /// Metres, and degrees clockwise from north at the start, which are NaN for no distance.
    #[inline]
    pub fn course(self, from: Waypoint, to: Waypoint) -> (f64, f64) {
        match self {
            Space::Sphere => great_course::<false>(from, to),
            Space::Plane { .. } => with_bearing(self.step(from, to), to.point - from.point),
        }
    }
}

impl Waypoint {
    /// The same bits as `Space::course` on the sphere, or NaN metres unless the step is short. It
    /// has no branch and no call, so a loop of these takes vector instructions.
    #[inline(always)]
    pub fn short_course(self, to: Waypoint) -> (f64, f64) {
        let (half, (metres, bearing)) = (half_angles(self, to), great_course::<true>(self, to));
        let is_short = half.x.abs() + half.y.abs() < 0.4 * SMALL_ANGLE;
        (if is_short { metres } else { f64::NAN }, bearing)
    }
}

#[inline(always)]
fn arc<const IS_SHORT: bool>(from: Waypoint, to: Waypoint) -> f64 {
    let Point { x: east, y: north } = half_angles(from, to);
    let (east, north) = (sine::<IS_SHORT>(east), sine::<IS_SHORT>(north));
    let half_chord = (north * north + from.cos * to.cos * (east * east)).sqrt();
    2.0 * EARTH_RADIUS * arcsine::<IS_SHORT>(half_chord)
}

#[inline(always)]
fn great_course<const IS_SHORT: bool>(from: Waypoint, to: Waypoint) -> (f64, f64) {
    let half = half_angles(from, to);
    // The usual formula, in a form that subtracts no two nearly equal numbers.
    let heading = Point {
        x: sine::<IS_SHORT>(2.0 * half.x) * to.cos,
        y: sine::<IS_SHORT>(2.0 * half.y)
            + 2.0 * from.sin * to.cos * sine::<IS_SHORT>(half.x).powi(2),
    };
    with_bearing(arc::<IS_SHORT>(from, to), heading)
}

#[inline(always)]
fn with_bearing(metres: f64, heading: Point) -> (f64, f64) {
    (metres, if metres > 0.0 { exact_bearing(heading) } else { f64::NAN })
}

#[inline(always)]
fn half_angles(from: Waypoint, to: Waypoint) -> Point {
    let Point { x, y } = to.point - from.point;
    Point { x: wrap(x).to_radians(), y: y.to_radians() } * 0.5
}

#[inline(always)]
fn sine<const IS_SMALL: bool>(angle: f64) -> f64 {
    let square = angle * angle;
    match IS_SMALL || angle.abs() < SMALL_ANGLE {
        true => angle * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0))),
        false => angle.sin(),
    }
}

#[inline(always)]
pub(super) fn arcsine<const IS_SMALL: bool>(sine: f64) -> f64 {
    let square = sine * sine;
    match IS_SMALL || sine < SMALL_ANGLE {
        true => sine * (1.0 + square * (1.0 / 6.0 + square * (3.0 / 40.0))),
        false => sine.min(1.0).asin(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_the_great_circle() {
        let (mut random, space) = (fastrand::Rng::with_seed(5), Space::Sphere);
        for _ in 0..50_000 {
            let a = Point { x: random.f64() * 360.0 - 180.0, y: random.f64() * 160.0 - 80.0 };
            let b = a + Point { x: random.f64(), y: random.f64() }
                * 10f64.powf(1.0 - 8.0 * random.f64());
            let step = space.step(space.waypoint(a), space.waypoint(b));
            assert!((step - space.distance(a, b)).abs() <= 1e-14 * step, "{a:?} {b:?}");
            let short = space.waypoint(a).short_course(space.waypoint(b));
            assert_eq!(
                short.0.is_nan(),
                short != space.course(space.waypoint(a), space.waypoint(b))
            );
            assert!(!short.0.is_nan() || step > 2000.0);
        }
    }
}
