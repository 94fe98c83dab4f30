//! How far a track's decided knots have lately been from their roads.

use serde::{Deserialize, Serialize};

/// Of a knot's distance from its road, in metres: at first, at least and at most.
const FIRST_DEVIATION: f64 = 10.0;
const DEVIATIONS: (f64, f64) = (4.0, 30.0);
/// How many knots the first deviation counts for, and how many are remembered.
const FIRST_WEIGHT: f64 = 4.0;
const MOST_WEIGHT: f64 = 25.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Misfit {
    variance: f64,
    weight: f64,
}

impl Default for Misfit {
    fn default() -> Self {
        Self { variance: FIRST_DEVIATION * FIRST_DEVIATION, weight: FIRST_WEIGHT }
    }
}

impl Misfit {
    pub fn deviation(&self) -> f64 {
        self.variance.sqrt()
    }

    pub fn learn(&mut self, square: f64) {
        self.weight = (self.weight + 1.0).min(MOST_WEIGHT);
        // The road that was chosen tends to be nearer than the true one.
        let square = (1.3 * square).min(9.0 * self.variance);
        let variance = self.variance + (square - self.variance) / self.weight;
        self.variance = variance.clamp(DEVIATIONS.0.powi(2), DEVIATIONS.1.powi(2));
    }
}
