//! Degrees clockwise from north, from 0 up to 360. They have no branch, unlike `atan2`.

use std::f64::consts::SQRT_2;

use super::Point;

/// To a thousandth of a degree.
#[inline(always)]
pub fn bearing(heading: Point) -> f64 {
    let (across, along) = legs(heading);
    let (ratio, square) = (across / along, (across / along).powi(2));
    // Abramowitz and Stegun, 4.4.47.
    let series = 0.999_866
        + square
            * (-0.330_299_5 + square * (0.180_141 + square * (-0.085_133 + square * 0.020_835_1)));
    in_octant(heading, (ratio * series).to_degrees())
}

/// To within rounding. No heading at all is north.
#[inline(always)]
pub fn exact_bearing(heading: Point) -> f64 {
    let (across, along) = legs(heading);
    // What is left after the nearest multiple of 22.5° suits Taylor's series.
    let (tangent, degrees) = if across > 0.2 * along { (SQRT_2 - 1.0, 22.5) } else { (0.0, 0.0) };
    let (tangent, degrees) = if across > 0.67 * along { (1.0, 45.0) } else { (tangent, degrees) };
    let rest = (across - tangent * along) / (along + tangent * across + f64::MIN_POSITIVE);
    let odd = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0, 17.0, 19.0, 21.0];
    let series = odd.iter().rfold(0.0, |sum, odd| 1.0 / odd - rest * rest * sum);
    in_octant(heading, degrees + (rest * series).to_degrees())
}

/// The shorter and the longer.
#[inline(always)]
fn legs(Point { x, y }: Point) -> (f64, f64) {
    if x.abs() > y.abs() { (y.abs(), x.abs()) } else { (x.abs(), y.abs()) }
}

/// From the degrees between a heading and its nearest axis.
#[inline(always)]
fn in_octant(Point { x, y }: Point, angle: f64) -> f64 {
    let angle = if x.abs() > y.abs() { 90.0 - angle } else { angle };
    let angle = if y < 0.0 { 180.0 - angle } else { angle };
    if x < 0.0 && angle > 1e-13 { 360.0 - angle } else { angle }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::wrap;

    #[test]
    fn bearings_are_those_of_the_arctangent() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut leg = || (random.f64() - 0.5) * 10f64.powi([0, 0, 0, -8, -17][random.usize(..5)]);
        for _ in 0..50_000 {
            let heading = Point { x: leg(), y: leg() };
            let degrees = heading.x.atan2(heading.y).to_degrees();
            for (own, error) in [(bearing(heading), 1e-3), (exact_bearing(heading), 3e-13)] {
                assert!(
                    (0.0..360.0).contains(&own) && wrap(own - degrees).abs() < error,
                    "{heading:?}"
                );
            }
        }
        let compass = [(0.0, 2.0), (2.0, 2.0), (2.0, 0.0), (0.0, -2.0), (-2.0, 0.0), (0.0, 0.0)];
        assert_eq!(
            compass.map(|(x, y)| exact_bearing(Point { x, y })),
            [0.0, 45.0, 90.0, 180.0, 270.0, 0.0]
        );
    }
}
