//! Distances and bearings along a track, where steps are short and each point is used twice.

use serde::{Deserialize, Serialize};

use super::{EARTH_RADIUS, Point, Space, sin_cos, wrap};

/// Below this angle in radians, about 60 km, a few terms of a series are as good as a float gets.
const SMALL_ANGLE: f64 = 0.005;

/// A point with the sine and cosine of its latitude.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Waypoint {
    pub point: Point,
    sin: f64,
    cos: f64,
}

impl Space {
    #[inline]
    pub fn waypoint(self, point: Point) -> Waypoint {
        let (sin, cos) = if self == Space::Sphere { sin_cos(point.y) } else { (0.0, 1.0) };
        Waypoint { point, sin, cos }
    }

    /// Metres from one to the other.
    #[inline]
    pub fn step(self, from: Waypoint, to: Waypoint) -> f64 {
        if self != Space::Sphere {
            return self.distance(from.point, to.point);
        }
        let Point { x: east, y: north } = half_angles(from, to);
        let half_chord = (sine(north).powi(2) + from.cos * to.cos * sine(east).powi(2)).sqrt();
        2.0 * EARTH_RADIUS * arcsine(half_chord)
    }

    /// Metres, and degrees clockwise from north at the start, which are NaN for no distance.
    #[inline]
    pub fn course(self, from: Waypoint, to: Waypoint) -> (f64, f64) {
        let (metres, half) = (self.step(from, to), half_angles(from, to));
        let heading = match self {
            Space::Plane { .. } => to.point - from.point,
            // The usual formula, in a form that subtracts no two nearly equal numbers.
            Space::Sphere => Point {
                x: sine(2.0 * half.x) * to.cos,
                y: sine(2.0 * half.y) + 2.0 * from.sin * to.cos * sine(half.x).powi(2),
            },
        };
        let degrees = heading.x.atan2(heading.y).to_degrees();
        let degrees =
            if degrees < 0.0 { (degrees + 360.0).min(360f64.next_down()) } else { degrees };
        (metres, if metres > 0.0 { degrees } else { f64::NAN })
    }
}

#[inline(always)]
fn half_angles(from: Waypoint, to: Waypoint) -> Point {
    let Point { x, y } = to.point - from.point;
    Point { x: wrap(x).to_radians(), y: y.to_radians() } * 0.5
}

#[inline(always)]
fn sine(angle: f64) -> f64 {
    let square = angle * angle;
    match angle.abs() < SMALL_ANGLE {
        true => angle * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0))),
        false => angle.sin(),
    }
}

#[inline(always)]
pub(super) fn arcsine(sine: f64) -> f64 {
    let square = sine * sine;
    match sine < SMALL_ANGLE {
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
        }
    }
}
