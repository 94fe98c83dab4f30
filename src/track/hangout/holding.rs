//! Which cell a track holds, and since when.

use serde::{Deserialize, Serialize};

use crate::space::geohash::Cell;
use crate::space::{EARTH_RADIUS, Point, wrap};
use crate::track::{Fix, Span, Ticks, Time, Units, elapsed};

/// The options that say what a hangout is. Its fixes are always in degrees.
#[derive(Clone, Debug, Deserialize)]
pub struct HangoutRule {
    pub bits: u8,
    pub min_dwell: Span,
    pub precision: f64,
    pub max_gap: Option<Span>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub code: u64,
    pub since: Time,
    pub last: Time,
}

/// A `HangoutRule` in the units of the fixes.
pub struct Holding {
    pub bits: u8,
    min_dwell: Ticks,
    pub max_gap: Ticks,
    /// How far a cell is grown, in degrees of latitude.
    margin: f64,
    size: Point,
}

impl Holding {
    pub fn new(rule: &HangoutRule, units: Units) -> Self {
        Self {
            bits: rule.bits,
            min_dwell: rule.min_dwell.ceil(units),
            max_gap: rule.max_gap.unwrap_or(Span::FOREVER).floor(units),
            margin: (rule.precision / EARTH_RADIUS).to_degrees(),
            size: Cell::size(rule.bits),
        }
    }

    #[inline(always)]
    pub fn code_of(&self, point: Point) -> u64 {
        Cell::of(point, self.bits).code
    }

    /// The hold that `fix`, in the cell of `code`, goes on with or begins, and whether it goes on.
    #[inline(always)]
    pub fn next(&self, hold: Option<Hold>, fix: Fix, code: u64) -> (Hold, bool) {
        let own = Hold { code, since: fix.time, last: fix.time };
        let Some(hold) = hold.filter(|hold| elapsed(hold.last, fix.time) <= self.max_gap) else {
            return (own, false);
        };
        if self.margin > 0.0 && hold.code != own.code && self.is_in_margin(hold.code, fix.point) {
            return (Hold { last: fix.time, ..hold }, true);
        }
        let goes_on = hold.code == own.code;
        (
            Hold { since: std::hint::select_unpredictable(goes_on, hold.since, own.since), ..own },
            goes_on,
        )
    }

    #[inline(always)]
    pub fn is_idle(&self, hold: &Hold) -> bool {
        elapsed(hold.since, hold.last) >= self.min_dwell
    }

    pub fn cell(&self, code: u64) -> Cell {
        Cell { code, bits: self.bits }
    }

    fn is_in_margin(&self, code: u64, point: Point) -> bool {
        let center = self.cell(code).south_west() + self.size * 0.5;
        let beyond = Point { x: wrap(point.x - center.x).abs(), y: (point.y - center.y).abs() }
            - self.size * 0.5;
        beyond.y <= self.margin
            && (beyond.x <= self.margin || beyond.x * center.y.to_radians().cos() <= self.margin)
    }
}
