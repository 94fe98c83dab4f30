//! An operator's results by column, before they take the input's types and coordinates.

use std::borrow::Borrow;

use super::{Ticks, Time};
use crate::space::Point;

pub type Table = Vec<(&'static str, Column)>;

pub enum Column {
    /// Becomes two columns, `<name>_X` and `<name>_Y`.
    Points(Vec<Point>),
    Lines(Vec<Vec<Point>>),
    Times(Vec<Time>),
    Durations(Vec<Ticks>),
    Metres(Vec<f64>),
    /// NaN is null.
    Measures(Vec<f64>),
    Counts(Vec<u32>),
    Flags(Vec<bool>),
    /// 1 for a row that is added, -1 for one that is withdrawn.
    Changes(Vec<i8>),
    /// Counted from 0. Negative is null.
    Indices(Vec<i32>),
    /// Geohash cells as integers, and as labels.
    Codes(Vec<u64>),
    Geohashes {
        codes: Vec<u64>,
        bits: u8,
    },
    /// Null where the flag is false.
    Partly(Box<Column>, Vec<bool>),
}

impl Column {
    pub fn only_where(self, present: &[bool]) -> Column {
        Column::Partly(Box::new(self), present.to_vec())
    }
}

/// One field of each record.
#[inline]
pub fn each<Record, T>(records: &[impl Borrow<Record>], field: impl Fn(&Record) -> T) -> Vec<T> {
    records.iter().map(|record| field(record.borrow())).collect()
}
