//! What a track's recent good fixes show to be usual, and which of its fields to believe.

use serde::{Deserialize, Serialize};

use crate::space::{Point, Ruler};
use crate::track::{Fix, Reported};

/// A step this short is never noise.
pub const SLACK: f64 = 30.0;

/// How much faster than its recent best a track may go without suspicion.
const HEADROOM: f64 = 1.6;

/// At each fix, so that the best speed is half forgotten after 70.
const FADING: f64 = 0.99;

/// A track stands still once it has kept this near one fix for so many fixes and seconds.
pub const STILL_METRES: f64 = 20.0;
const STILL_FIXES: u32 = 3;
const STILL_SECONDS: f64 = 30.0;

/// Over a longer step, the speed and bearing at its end say little about it.
const WITNESSED_SECONDS: f64 = 30.0;

/// From one fix to a later one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub offset: Point,
    pub metres: f64,
    pub seconds: f64,
}

impl Step {
    /// Without what jitter and rounded times would add.
    #[inline(always)]
    pub fn speed(&self) -> f64 {
        (self.metres - 0.5 * SLACK) / self.whole_seconds()
    }

    /// Whether it is too far for a track whose best is `speed`.
    #[inline(always)]
    pub fn outruns(&self, speed: f64) -> bool {
        self.metres > SLACK + HEADROOM * speed * self.whole_seconds()
    }

    /// At least one. `f64::max` spends instructions on NaN.
    #[inline(always)]
    fn whole_seconds(&self) -> f64 {
        if self.seconds > 1.0 { self.seconds } else { 1.0 }
    }

    pub fn velocity(&self) -> Point {
        self.offset / self.seconds
    }

    /// The cosine of the angle to a reported bearing, if both mean something. Feeds write "unknown"
    /// as 0, 360, 511 or a negative number.
    #[inline(always)]
    pub fn alignment(&self, bearing: f64) -> Option<f64> {
        let is_known = bearing > 0.0 && bearing < 360.0;
        (is_known && self.metres >= 0.5 * SLACK && self.seconds <= 2.0 * WITNESSED_SECONDS).then(
            || {
                let (x, y) = bearing.to_radians().sin_cos();
                self.offset.dot(Point { x, y }) / self.metres
            },
        )
    }
}

/// Whether a field agreed with the movement, at each of the last 32 checks.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    agreed: u32,
    disagreed: u32,
}

impl Record {
    pub fn note(&mut self, agrees: bool) {
        self.agreed = self.agreed << 1 | u32::from(agrees);
        self.disagreed = self.disagreed << 1 | u32::from(!agrees);
    }

    #[inline(always)]
    pub fn is_trusted(&self) -> bool {
        self.agreed & 0b111 == 0b111 && self.agreed.count_ones() >= 16 * self.disagreed.count_ones()
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    pub last: Option<Fix<Reported>>,
    /// How many steps it has learnt from, as far as that matters.
    pub steps: u8,
    /// How often its first fixes were found wrong.
    pub false_starts: u8,
    /// Over the last step, if the fix that ended it had a trial.
    pub velocity: Option<Point>,
    pub best_speed: f64,
    pub ruler: Ruler,
    /// Where the track may be standing, as an offset to the last fix, and for how long.
    pub from_stand: Point,
    stood_fixes: u32,
    stood_seconds: f64,
    pub bearings: Record,
    speeds: Record,
    /// The m/s in one unit of the reported speed.
    speed_unit: f64,
}

impl Habits {
    #[inline(always)]
    pub fn stands_still(&self) -> bool {
        (self.stood_fixes >= STILL_FIXES) & (self.stood_seconds >= STILL_SECONDS)
    }

    /// Whether the reported speeds at its ends are to be believed, and far too low for a step.
    #[inline(always)]
    pub fn speed_denies(&self, step: &Step, reported: f64) -> bool {
        reported >= 0.0
            && self.speeds.is_trusted()
            && step.seconds <= WITNESSED_SECONDS
            && step.outruns(2.0 * self.speed_unit * reported + 0.5 * step.seconds)
    }

    /// Takes a good fix. A jump that the track did not keep up teaches no speed.
    #[inline(always)]
    pub fn learn(&mut self, fix: &Fix<Reported>, step: &Step, is_jump: bool) {
        let (faded, speed) = (self.best_speed * FADING, step.speed());
        self.best_speed = if speed > faded && !is_jump { speed } else { faded };
        (self.last, self.steps) = (Some(*fix), self.steps.saturating_add(1));
        let from_stand = self.from_stand + step.offset;
        let stays = from_stand.dot(from_stand) <= STILL_METRES * STILL_METRES;
        let kept = f64::from(stays);
        self.from_stand = from_stand * kept;
        self.stood_fixes = (self.stood_fixes + 1).min(STILL_FIXES) * u32::from(stays);
        self.stood_seconds = (self.stood_seconds + step.seconds) * kept;

        if let Some(alignment) = step.alignment(fix.extra.bearing) {
            self.bearings.note(alignment > 0.0);
        }
        if fix.extra.speed >= 0.0 && step.seconds <= WITNESSED_SECONDS && step.metres >= 0.1 * SLACK
        {
            self.check_speed(step.metres / step.seconds / fix.extra.speed);
        }
    }

    fn check_speed(&mut self, unit: f64) {
        let agrees = unit < 3.0 * self.speed_unit;
        self.speeds.note(agrees);
        // From centimetres a second to metres a second, with room to spare.
        if (0.001..4.0).contains(&unit) {
            self.speed_unit += (unit - self.speed_unit) * if agrees { 0.1 } else { 0.5 };
        }
    }
}
