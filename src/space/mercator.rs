//! Web Mercator (EPSG:3857), which stretches so much that it is measured in degrees instead.

use super::Point;

const RADIUS: f64 = 6_378_137.0;

pub fn to_degrees(point: Point) -> Point {
    // Infinity would otherwise pass for a pole.
    let y = if point.y.is_finite() { point.y } else { f64::NAN };
    Point { x: (point.x / RADIUS).to_degrees(), y: (y / RADIUS).sinh().atan().to_degrees() }
}

/// Rounded to the micrometre, which hides the error of the round trip.
pub fn from_degrees(point: Point) -> Point {
    let round = |metres: f64| (metres * 1e6).round() / 1e6;
    Point {
        x: round(point.x.to_radians() * RADIUS),
        y: round(point.y.to_radians().tan().asinh() * RADIUS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_trip_gives_the_same_numbers() {
        let point = Point { x: -8_238_310.235, y: 4_970_071.579 };
        let degrees = to_degrees(point);
        assert!((degrees.x + 74.006).abs() < 1e-6 && (degrees.y - 40.7128).abs() < 1e-6);
        assert_eq!(from_degrees(degrees), point);
    }
}
