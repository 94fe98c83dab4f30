//! How noisy each fix is, from how far fixes lie off the line between their neighbours.

use serde::{Deserialize, Serialize};

use super::window::refill;
use crate::space::Point;

/// Fixes that share one estimate.
pub const BLOCK: usize = 32;

/// At each fix, so that evidence is half forgotten after 77.
const FADING: f64 = 0.991;

/// What is assumed with no evidence, as a variance in m² and as one for each m² of reported
/// accuracy, and how many fixes that counts for. Assuming too little noise does no harm.
const USUAL_VARIANCE: f64 = 0.3;
const USUAL_SHARE: f64 = 0.44;
const USUAL_WEIGHT: f64 = 0.5;

const LEAST_VARIANCE: f64 = 1e-4;

/// A scatter this small is mostly real movement, so an accurate receiver is left nearly alone.
const MANOEUVRE_VARIANCE: f64 = 0.1;

/// In m/s². A fix that would need more is an outlier, once it is past so many variances too.
const HARDEST_TURN: f64 = 5.0;
const OUTLYING: f64 = 40.0;

/// The weighted sum of logarithms of variances. A geometric mean is little moved by spikes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    weight: f64,
    sum: f64,
}

#[derive(Default)]
pub struct Scatter {
    /// The squares of the distances from the line.
    strays: Vec<f64>,
    /// The cross products of the steps before and after.
    turns: Vec<f64>,
    weights: Vec<f64>,
    sums: Vec<f64>,
}

impl Scatter {
    /// `claims` are the squares of the reported accuracies, or all 1.
    #[inline(always)]
    pub fn measure(&mut self, places: &[Point], seconds: &[f64], claims: &[f64]) {
        let count = places.len();
        for values in [&mut self.strays, &mut self.turns, &mut self.weights, &mut self.sums] {
            values.resize(count, 0.0);
            (values[0], values[count - 1]) = (0.0, 0.0);
        }
        let Some(inner) = count.checked_sub(2).filter(|&inner| inner > 0) else { return };
        let (before, own, after) = (&places[..inner], &places[1..=inner], &places[2..inner + 2]);
        let (since, until, claims) = (&seconds[..inner], &seconds[1..=inner], &claims[1..=inner]);
        let (strays, weights) = (&mut self.strays[1..=inner], &mut self.weights[1..=inner]);
        let (sums, turns) = (&mut self.sums[1..=inner], &mut self.turns[1..=inner]);
        for index in 0..inner {
            let (chord, step) = (after[index] - before[index], own[index] - before[index]);
            let share = since[index] / (since[index] + until[index] + 1e-9);
            let stray = (step - chord * share).square();
            // A fix tells of noise only as far as a real turn cannot explain it.
            let turn = least((0.5 * since[index] * until[index]).powi(2), 0.1 * chord.square());
            let weight = (25.0 / (25.0 + turn)).powi(2);
            // Phones repeat a position while they stand, which is no sign of precision.
            let weight =
                if least(step.square(), (chord - step).square()) > 0.0 { weight } else { 0.0 };
            let spread = 4.0 * (1.0 - share * (1.0 - share)) * claims[index];
            let logarithm = log2(stray + 3.0 * LEAST_VARIANCE) - log2(spread);
            (strays[index], weights[index], sums[index]) = (stray, weight, weight * logarithm);
            turns[index] = step.x * chord.y - step.y * chord.x;
        }
        // A turn like the one before it is a curve.
        for index in 1..inner {
            let (before, own) = (turns[index - 1], turns[index]);
            let kept = f64::from(before * own <= 0.45 * (before * before + own * own));
            (weights[index], sums[index]) = (weights[index] * kept, sums[index] * kept);
        }
        // An end that is off moves the line beside it by half as much.
        (self.strays[0], self.strays[count - 1]) = (4.0 * strays[0], 4.0 * strays[inner - 1]);
    }

    /// `evidence`, with that of the fixes in `range`.
    #[inline(always)]
    pub fn add(&self, evidence: Evidence, range: std::ops::Range<usize>) -> Evidence {
        let fading = FADING.powi(range.len() as i32);
        Evidence {
            weight: evidence.weight * fading + total(&self.weights[range.clone()]),
            sum: evidence.sum * fading + total(&self.sums[range]),
        }
    }

    /// Scales `claims` to variances, each block by the evidence up to the end of the next.
    #[inline(always)]
    pub fn calibrate(&self, earlier: Evidence, claims: &mut [f64], are_reported: bool) {
        let usual = log2(if are_reported { USUAL_SHARE } else { USUAL_VARIANCE });
        let count = claims.len();
        let block = |number: usize| (number * BLOCK).min(count)..((number + 1) * BLOCK).min(count);
        let mut evidence = self.add(earlier, block(0));
        for (number, claims) in claims.chunks_mut(BLOCK).enumerate() {
            evidence = self.add(evidence, block(number + 1));
            // The mean logarithm of a squared normal pair is lower than that of its mean.
            let sum = evidence.sum + evidence.weight * 0.833 + USUAL_WEIGHT * usual;
            let scale = (sum / (evidence.weight + USUAL_WEIGHT)).exp2();
            claims.iter_mut().for_each(|claim| *claim *= scale);
        }
    }

    /// Outliers get a variance as large as their distance, so that they count for nothing.
    #[inline(always)]
    pub fn distrust(
        &self,
        usual: &[f64],
        seconds: &[f64],
        is_estimated: bool,
        variances: &mut Vec<f64>,
    ) {
        let doubt = if is_estimated { MANOEUVRE_VARIANCE } else { 0.0 } + LEAST_VARIANCE;
        let (count, strays) = (usual.len(), &self.strays[..usual.len()]);
        let distrusted = |usual: f64, stray: f64, bend: f64| {
            let excess = stray - OUTLYING * usual - (HARDEST_TURN * bend).powi(2);
            usual * usual / (usual + doubt)
                + LEAST_VARIANCE
                + if excess > 0.0 { excess } else { 0.0 }
        };
        if count < 3 {
            return refill(variances, count, |at| usual[at] + LEAST_VARIANCE);
        }
        variances.resize(count, 0.0);
        let at_end =
            |end: usize, step: usize| distrusted(usual[end], strays[end], seconds[step].powi(2));
        (variances[0], variances[count - 1]) = (at_end(0, 0), at_end(count - 1, count - 2));
        let (seconds, variances) = (&seconds[..count], &mut variances[..count]);
        for index in 1..count - 1 {
            // An outlier's neighbours seem half as far off, but theirs do not.
            let stray = least(strays[index], 4.0 * least(strays[index - 1], strays[index + 1]));
            variances[index] =
                distrusted(usual[index], stray, 0.5 * seconds[index - 1] * seconds[index]);
        }
    }
}

#[inline(always)]
fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// To within 0.05, from the bits of a positive number.
#[inline(always)]
fn log2(value: f64) -> f64 {
    f64::from((value.to_bits() >> 32) as i32) / f64::from(1 << 20) - 1022.943
}

/// In four lanes, so that no addition waits for the one before.
#[inline(always)]
fn total(values: &[f64]) -> f64 {
    let (fours, rest) = values.as_chunks::<4>();
    let lanes =
        fours.iter().fold([0.0; 4], |[a, b, c, d], v| [a + v[0], b + v[1], c + v[2], d + v[3]]);
    lanes.iter().chain(rest).sum()
}
