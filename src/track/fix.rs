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

impl<E: Extra> Fix<E> {
    /// With the extra that another operator takes.
    #[inline(always)]
    pub fn narrow<Other: Extra>(self) -> Fix<Other> {
        let Fix { time, point, row, extra } = self;
        Fix { time, point, row, extra: Other::read(|| extra.readings()) }
    }
}

/// The numbers in a row's further fields, such as an accuracy. What it lacks is NaN.
pub type Readings = [f64; 4];

pub const NO_READINGS: Readings = [f64::NAN; 4];

/// What an operator takes of a row besides its time and position: `Readings`, or nothing.
pub trait Extra: Stored + Copy + Default {
    fn read(readings: impl FnOnce() -> Readings) -> Self;
    fn readings(self) -> Readings;
}

impl Extra for () {
    #[inline(always)]
    fn read(_: impl FnOnce() -> Readings) {}

    fn readings(self) -> Readings {
        NO_READINGS
    }
}

impl Extra for Readings {
    #[inline(always)]
    fn read(readings: impl FnOnce() -> Readings) -> Self {
        readings()
    }

    fn readings(self) -> Readings {
        self
    }
}

pub trait ReadingsByRow {
    fn readings(&self, row: u64) -> Readings;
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
