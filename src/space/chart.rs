//! Flat maps in metres, on which sums and differences of nearby positions mean something.

use serde::{Deserialize, Serialize};

use super::{EARTH_RADIUS, Point, Space, wrap};

pub const METRES_PER_DEGREE: f64 = EARTH_RADIUS * std::f64::consts::PI / 180.0;

/// Past this latitude, meridians are too far from parallel.
const POLAR: f64 = 85.0;

#[derive(Clone, Copy, Debug)]
pub enum Chart {
    /// The coordinates themselves, each stretched.
    Stretched { origin: Point, scale: Point, wraps: bool },
    /// Distance and direction from the pole that has this sign.
    Polar { sign: f64 },
}

impl Chart {
    pub fn around(origin: Point, space: Space) -> Self {
        if space == Space::Sphere && origin.y.abs() > POLAR {
            return Chart::Polar { sign: origin.y.signum() };
        }
        Chart::Stretched { origin, scale: space.scale(origin), wraps: space == Space::Sphere }
    }

    #[inline(always)]
    pub fn place(&self, point: Point) -> Point {
        match *self {
            Chart::Stretched { origin, scale, wraps } => {
                let Point { x, y } = point - origin;
                Point { x: if wraps { wrap(x) } else { x } * scale.x, y: y * scale.y }
            }
            Chart::Polar { sign } => {
                let (sin, cos) = point.x.to_radians().sin_cos();
                Point { x: sin, y: -sign * cos } * ((90.0 - sign * point.y) * METRES_PER_DEGREE)
            }
        }
    }

    /// The way back from `place`. The longitude is in the range that `like`'s is.
    #[inline(always)]
    pub fn point(&self, place: Point, like: Point) -> Point {
        let Point { x, y } = match *self {
            Chart::Stretched { origin, scale, wraps } => {
                let point = origin + Point { x: place.x / scale.x, y: place.y / scale.y };
                if !wraps {
                    return point;
                }
                point
            }
            Chart::Polar { sign } => Point {
                x: place.x.atan2(-sign * place.y).to_degrees(),
                y: sign * (90.0 - place.length() / METRES_PER_DEGREE),
            },
        };
        Space::Sphere.in_range_of(like, Point { x, y: y.clamp(-90.0, 90.0) })
    }

    /// A short movement at `point`, as true metres east and north.
    #[inline(always)]
    pub fn on_the_ground(&self, movement: Point, point: Point, ruler: &mut Ruler) -> Point {
        match *self {
            Chart::Stretched { wraps: false, .. } => movement,
            Chart::Stretched { scale, .. } => {
                Point { x: movement.x * (ruler.east(point.y) / scale.x), ..movement }
            }
            Chart::Polar { sign } => {
                let (sin, cos) = point.x.to_radians().sin_cos();
                let Point { x, y } = movement;
                Point { x: x * cos + sign * y * sin, y: y * cos - sign * x * sin }
            }
        }
    }
}

impl Space {
    /// Metres to a unit of x and of y, at a point.
    pub fn scale(self, at: Point) -> Point {
        match self {
            Space::Sphere => Point { x: at.y.to_radians().cos(), y: 1.0 } * METRES_PER_DEGREE,
            Space::Plane { metres_per_unit } => Point { x: metres_per_unit, y: metres_per_unit },
        }
    }
}

/// Measures a track's short steps with no trigonometry, as long as its latitude changes slowly.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ruler {
    latitude: f64,
    east: f64,
    slope: f64,
}

impl Default for Ruler {
    fn default() -> Self {
        Self { latitude: 0.0, east: METRES_PER_DEGREE, slope: 0.0 }
    }
}

impl Ruler {
    /// Metres to a degree of longitude, to two parts in a million.
    #[inline(always)]
    pub fn east(&mut self, latitude: f64) -> f64 {
        if (latitude - self.latitude).abs() > 0.1 {
            let (sin, cos) = latitude.to_radians().sin_cos();
            let slope = -sin * METRES_PER_DEGREE.to_radians();
            *self = Self { latitude, east: cos * METRES_PER_DEGREE, slope };
        }
        self.east + self.slope * (latitude - self.latitude)
    }

    /// Metres east and north. Its length is the distance, however far that is.
    #[inline(always)]
    pub fn step(&mut self, space: Space, from: Point, to: Point) -> Point {
        let Point { x, y } = to - from;
        match space {
            Space::Plane { metres_per_unit } => Point { x, y } * metres_per_unit,
            Space::Sphere if x.abs() + y.abs() < 0.2 => {
                Point { x: x * self.east(from.y + 0.5 * y), y: y * METRES_PER_DEGREE }
            }
            Space::Sphere => long_step(from, to),
        }
    }
}

#[cold]
fn long_step(from: Point, to: Point) -> Point {
    let space = Space::Sphere;
    let (metres, bearing) = space.course(space.waypoint(from), space.waypoint(to));
    let (x, y) = bearing.max(0.0).to_radians().sin_cos();
    Point { x, y } * metres
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::bearing;

    #[test]
    fn steps_and_charts_agree_with_the_great_circle() {
        let (mut random, space, mut ruler) =
            (fastrand::Rng::with_seed(7), Space::Sphere, Ruler::default());
        for _ in 0..50_000 {
            let a = Point { x: random.f64() * 360.0 - 180.0, y: random.f64() * 179.8 - 89.9 };
            let b = a + Point { x: random.f64() - 0.5, y: random.f64() - 0.5 } * 0.002;
            let (metres, degrees) = space.course(space.waypoint(a), space.waypoint(b));
            let chart = Chart::around(a, space);
            let moved = chart.on_the_ground(chart.place(b) - chart.place(a), a, &mut ruler);
            assert!((ruler.step(space, a, b).length() / metres - 1.0).abs() < 1e-5, "{a:?}");
            assert!((moved.length() / metres - 1.0).abs() < 2e-3, "{a:?}");
            assert!(wrap(bearing(moved) - degrees).abs() < 0.05, "{a:?}");
            assert!(space.distance(chart.point(chart.place(b), b), b) < 1e-6, "{a:?}");
        }
    }
}
