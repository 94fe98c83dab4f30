//! A constant-velocity Kalman filter with a backward pass (Bryson and Frazier's form, which inverts
//! nothing). Both axes have the same noise, so they share one covariance.

use serde::{Deserialize, Serialize};

use crate::space::Point;

/// The variances of a position and of a velocity about which nothing is known.
const ANYWHERE: f64 = 1e12;
const ANY_SPEED: f64 = 1e6;

/// A position and a velocity, with their variances and covariance on each axis.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Belief {
    pub position: Point,
    pub velocity: Point,
    pub pp: f64,
    pv: f64,
    vv: f64,
}

impl Belief {
    pub fn vague(position: Point) -> Self {
        Self { position, velocity: Point::default(), pp: ANYWHERE, pv: 0.0, vv: ANY_SPEED }
    }
}

/// What happens between a fix and the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Passage {
    #[default]
    Moves,
    Stands,
    /// It turns up somewhere else, too far to have travelled.
    Jumps,
}

/// One value for each fix. What is about a passage is about the one that follows the fix.
pub struct Model<'a> {
    pub places: &'a [Point],
    pub variances: &'a [f64],
    pub seconds: &'a [f64],
    /// The variance that the velocity gains in a second, or in setting off from a stand.
    pub agitation: &'a [f64],
    pub passages: &'a [Passage],
}

/// The belief before a fix, how far off the fix is, and the inverse variance of that.
#[derive(Clone, Copy, Default)]
pub struct Forecast {
    pub belief: Belief,
    surprise: Point,
    weight: f64,
}

#[derive(Default)]
pub struct Path {
    pub forecasts: Vec<Forecast>,
    pub positions: Vec<Point>,
    pub velocities: Vec<Point>,
    pub variances: Vec<f64>,
}

impl Path {
    /// The variances are worked out only if it is `FINAL`.
    #[inline(always)]
    pub fn fit<const FINAL: bool>(&mut self, model: &Model, prior: Belief) {
        let count = model.places.len();
        self.forecasts.resize(count, Forecast::default());
        self.positions.resize(count, Point::default());
        self.velocities.resize(count, Point::default());
        self.variances.resize(count, 0.0);
        forward(model, prior, &mut self.forecasts);
        self.backward::<FINAL>(model);
    }

    #[inline(always)]
    fn backward<const FINAL: bool>(&mut self, model: &Model) {
        let count = model.places.len();
        let (seconds, passages) = (&model.seconds[..count], &model.passages[..count]);
        let (noises, forecasts) = (&model.variances[..count], &self.forecasts[..count]);
        let (positions, velocities) = (&mut self.positions[..count], &mut self.velocities[..count]);
        let variances = &mut self.variances[..count];
        // What later fixes say about the position and the velocity, and its covariance.
        let (mut pull, mut push) = (Point::default(), Point::default());
        let (mut npp, mut npv, mut nvv) = (0.0, 0.0, 0.0);
        let mut later = Point::default();
        for index in (0..count).rev() {
            let Forecast { belief, surprise, weight } = forecasts[index];
            let (dt, stands) = (seconds[index], passages[index] == Passage::Stands);
            (push, npv, nvv) = match stands {
                true => (Point::default(), 0.0, 0.0),
                false => (push + pull * dt, npv + npp * dt, nvv + dt * (2.0 * npv + npp * dt)),
            };
            let (kept, gain) = (noises[index] * weight, belief.pv * weight);
            let (pp, pv, vv) = (belief.pp * kept, belief.pv * kept, belief.vv - belief.pv * gain);
            let position = model.places[index] - surprise * kept + pull * pp + push * pv;
            // Equal but for rounding, which would add up to a distance.
            later = if stands { later } else { position };
            positions[index] = later;
            velocities[index] = belief.velocity + surprise * gain + pull * pv + push * vv;
            pull = (surprise * weight - push * gain) + pull * kept;
            if FINAL {
                variances[index] = pp - (pp * pp * npp + pv * (2.0 * pp * npv + pv * nvv));
                let across = kept * npv - gain * nvv;
                npp = kept * kept * npp + (weight - gain * (kept * npv + across));
                npv = across;
            }
        }
    }
}

#[inline(always)]
fn forward(model: &Model, mut belief: Belief, forecasts: &mut [Forecast]) {
    let count = forecasts.len();
    let (places, noises) = (&model.places[..count], &model.variances[..count]);
    let (seconds, passages) = (&model.seconds[..count], &model.passages[..count]);
    let agitation = &model.agitation[..count];
    for (index, forecast) in forecasts.iter_mut().enumerate() {
        let Belief { position, velocity, pp, pv, vv } = belief;
        let (noise, dt, q) = (noises[index], seconds[index], agitation[index]);
        let (surprise, weight) = (places[index] - position, 1.0 / (pp + noise));
        *forecast = Forecast { belief, surprise, weight };
        if passages[index] == Passage::Stands {
            let position = position + surprise * (pp * weight);
            let (velocity, pp) = (Point::default(), pp * noise * weight);
            belief = Belief { position, velocity, pp, pv: 0.0, vv: q };
            continue;
        }
        // The update and the step in one, arranged so that little waits for the division.
        let (lead, gained) = (dt * pv, q * dt);
        let freedom = if passages[index] == Passage::Jumps { ANYWHERE } else { 0.0 };
        belief = Belief {
            position: (position + velocity * dt) + surprise * ((pp + lead) * weight),
            velocity: velocity + surprise * (pv * weight),
            pp: (noise * (pp + 2.0 * lead) - lead * lead) * weight
                + (dt * dt * (vv + gained * (1.0 / 3.0)) + freedom),
            pv: pv * (noise - lead) * weight + dt * (vv + 0.5 * gained),
            vv: (vv + gained) - pv * pv * weight,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Matrix = [[f64; 2]; 2];

    fn product(a: Matrix, b: Matrix) -> Matrix {
        [0, 1].map(|row| [0, 1].map(|column| a[row][0] * b[0][column] + a[row][1] * b[1][column]))
    }

    fn sum(a: Matrix, b: Matrix, sign: f64) -> Matrix {
        [0, 1].map(|row| [0, 1].map(|column| a[row][column] + sign * b[row][column]))
    }

    fn transposed([[a, b], [c, d]]: Matrix) -> Matrix {
        [[a, c], [b, d]]
    }

    fn inverse([[a, b], [c, d]]: Matrix) -> Matrix {
        [[d, -b], [-c, a]].map(|row| row.map(|value| value / (a * d - b * c)))
    }

    /// Rauch, Tung and Striebel's smoother as books give it. A state has a column for each axis.
    fn by_the_book(model: &Model, mut covariance: Matrix) -> Vec<(Matrix, Matrix)> {
        let (mut state, mut steps) = ([[0.0; 2]; 2], Vec::new());
        for (index, &Point { x, y }) in model.places.iter().enumerate() {
            let total = covariance[0][0] + model.variances[index];
            let gain = [[covariance[0][0] / total, 0.0], [covariance[1][0] / total, 0.0]];
            state = sum(state, product(gain, sum([[x, y], [0.0; 2]], state, -1.0)), 1.0);
            covariance = sum(covariance, product(gain, covariance), -1.0);
            let (dt, q, filtered) =
                (model.seconds[index], model.agitation[index], (state, covariance));
            let cross = q * dt * dt / 2.0;
            let (motion, noise) = match model.passages[index] {
                Passage::Stands => ([[1.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [0.0, q]]),
                _ => ([[1.0, dt], [0.0, 1.0]], [[q * dt.powi(3) / 3.0, cross], [cross, q * dt]]),
            };
            state = product(motion, state);
            covariance = sum(product(product(motion, covariance), transposed(motion)), noise, 1.0);
            steps.push((filtered, motion, (state, covariance)));
        }
        let mut later = (state, covariance);
        let backwards = steps.into_iter().rev().map(|((state, covariance), motion, forecast)| {
            let gain = product(product(covariance, transposed(motion)), inverse(forecast.1));
            let change = product(product(gain, sum(later.1, forecast.1, -1.0)), transposed(gain));
            later = (
                sum(state, product(gain, sum(later.0, forecast.0, -1.0)), 1.0),
                sum(covariance, change, 1.0),
            );
            later
        });
        Vec::from_iter(backwards).into_iter().rev().collect()
    }

    #[test]
    fn it_is_the_textbook_smoother() {
        let (mut random, mut path) = (fastrand::Rng::with_seed(3), Path::default());
        for count in 1..60 {
            let mut draw =
                |most: f64| Vec::from_iter((0..count).map(|_| 0.1 + most * random.f64()));
            let places =
                Vec::from_iter(draw(99.0).iter().zip(draw(99.0)).map(|(&x, y)| Point { x, y }));
            let stands = |(index, &own): (usize, &f64)| own < 0.3 && index + 1 < count;
            let kind = |stands| if stands { Passage::Stands } else { Passage::Moves };
            let passages = &Vec::from_iter(draw(1.0).iter().enumerate().map(stands).map(kind));
            let (variances, seconds, agitation) = (&draw(50.0), &draw(9.0), &draw(2.0));
            let model = Model { places: &places, variances, seconds, agitation, passages };
            path.fit::<true>(&model, Belief { pp: 900.0, vv: 30.0, ..Belief::default() });
            for (index, (state, covariance)) in
                by_the_book(&model, [[900.0, 0.0], [0.0, 30.0]]).iter().enumerate()
            {
                let [position, velocity] = state.map(|[x, y]| Point { x, y });
                assert!((position - path.positions[index]).length() < 1e-8);
                assert!((velocity - path.velocities[index]).length() < 1e-8);
                assert!((covariance[0][0] - path.variances[index]).abs() < 1e-8);
            }
        }
    }
}
