//! Fixes as operators see them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Stored, Time};
use crate::space::Point;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fix<E = ()> {
    pub time: Time,
    pub point: Point,
    /// The driver's handle on the input row. Operators only hand it back.
    pub row: u64,
    pub extra: E,
}

impl<E> Fix<E> {
    #[inline(always)]
    pub fn bare(self) -> Fix {
        Fix { time: self.time, point: self.point, row: self.row, extra: () }
    }
}

impl Fix<AllReadings> {
    /// With the extra that another operator takes.
    #[inline(always)]
    pub fn narrow<Other: Extra>(self) -> Fix<Other> {
        let Fix { time, point, row, extra } = self;
        Fix { time, point, row, extra: Other::read(|| extra) }
    }
}

/// The numbers in a row's further fields: `Readings`, then `Reported`. What it lacks is NaN.
pub type AllReadings = [f64; 8];

pub const NO_READINGS: AllReadings = [f64::NAN; 8];

/// What an operator across tracks reads, such as a query's range.
pub type Readings = [f64; 4];

/// What the receiver said of a fix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub accuracy: f64,
    /// 1 if it is one of those wanted, else 0.
    pub source: f64,
    pub speed: f64,
    pub bearing: f64,
}

/// What an operator takes of a row besides its time and position.
pub trait Extra: Stored + Copy + Default {
    fn read(readings: impl FnOnce() -> AllReadings) -> Self;
}

impl Extra for () {
    #[inline(always)]
    fn read(_: impl FnOnce() -> AllReadings) {}
}

impl Extra for AllReadings {
    #[inline(always)]
    fn read(readings: impl FnOnce() -> AllReadings) -> Self {
        readings()
    }
}

impl Extra for Readings {
    #[inline(always)]
    fn read(readings: impl FnOnce() -> AllReadings) -> Self {
        let [a, b, c, d, ..] = readings();
        [a, b, c, d]
    }
}

impl Extra for Reported {
    #[inline(always)]
    fn read(readings: impl FnOnce() -> AllReadings) -> Self {
        let [.., accuracy, source, speed, bearing] = readings();
        Self { accuracy, source, speed, bearing }
    }
}

pub trait ReadingsByRow {
    fn readings(&self, row: u64) -> AllReadings;
}

/// Consecutive fixes of one track, by column.
#[derive(Clone, Copy)]
pub struct FixSlice<'a> {
    /// The columns may go on past the last fix, so that vectors need no special end.
    pub times: &'a [Time],
    pub xs: &'a [f64],
    pub ys: &'a [f64],
    pub rows: Rows<'a>,
    pub count: usize,
    /// None if the input has no further fields.
    pub readings: Option<&'a dyn ReadingsByRow>,
}

#[derive(Clone, Copy)]
pub enum Rows<'a> {
    From(u64),
    Listed(&'a [u32]),
}

impl FixSlice<'_> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Fix {
        self.with_extra(index)
    }

    #[inline(always)]
    pub fn with_extra<E: Extra>(&self, index: usize) -> Fix<E> {
        let row = match self.rows {
            Rows::From(first) => first + index as u64,
            // Cannot panic, so it costs nothing where the row is not used.
            Rows::Listed(rows) => rows.get(index).map_or(u64::MAX, |&row| row.into()),
        };
        let point = Point { x: self.xs[index], y: self.ys[index] };
        let extra = E::read(|| self.readings.map_or(NO_READINGS, |all| all.readings(row)));
        Fix { time: self.times[index], point, row, extra }
    }

    #[inline(always)]
    pub fn points(&self, indices: Range<usize>) -> impl Iterator<Item = Point> {
        self.xs[indices.clone()].iter().zip(&self.ys[indices]).map(|(&x, &y)| Point { x, y })
    }
}
