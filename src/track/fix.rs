//! Fixes as operators see them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Time;
use crate::space::Point;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub time: Time,
    pub point: Point,
    /// The driver's handle on the input row. Operators only hand it back.
    pub row: u64,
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
}

#[derive(Clone, Copy)]
pub enum Rows<'a> {
    From(u64),
    Listed(&'a [u32]),
}

impl FixSlice<'_> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Fix {
        let row = match self.rows {
            Rows::From(first) => first + index as u64,
            // Cannot panic, so it costs nothing where the row is not used.
            Rows::Listed(rows) => rows.get(index).map_or(u64::MAX, |&row| row.into()),
        };
        Fix { time: self.times[index], point: Point { x: self.xs[index], y: self.ys[index] }, row }
    }

    #[inline(always)]
    pub fn points(&self, indices: Range<usize>) -> impl Iterator<Item = Point> {
        self.xs[indices.clone()].iter().zip(&self.ys[indices]).map(|(&x, &y)| Point { x, y })
    }
}
