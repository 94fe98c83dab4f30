//! An operator's results by column, before they take the input's types and coordinates.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::{Ticks, Time};
use crate::parallel;
use crate::space::Point;

pub type Table = Vec<(&'static str, Column)>;

pub enum Column {
    /// Becomes two columns, `<name>_X` and `<name>_Y`.
    Points(Vec<Point>),
    /// The same by axis. NaN is null.
    Axes(Vec<f64>, Vec<f64>),
    Lines(Vec<Vec<Point>>),
    /// Each is the corners of a polygon, the ends of a line, or a point.
    Hulls(Vec<Vec<Point>>),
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
    /// Numbers that the driver turns into ids.
    Tracks(Side, Vec<u32>),
    /// The numbers of fences or of standing queries, which Python turns into ids.
    Fences(Vec<u32>),
    /// The same of roads.
    Ways(Vec<u32>),
    /// Each code is a place in `words`.
    Words {
        codes: Vec<u8>,
        words: &'static [&'static str],
    },
    /// All lists' values, and the length of each.
    Lists(Box<Column>, Vec<u32>),
    /// Null where the flag is false. With no flags, it is null nowhere.
    Partly(Box<Column>, Vec<bool>),
}

/// Which input a track belongs to. Only joins have queries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Objects,
    Queries,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Objects, Side::Queries];
}

impl Column {
    /// A fix that is not moved again stays where it was moved to.
    pub fn replace_with(&mut self, mut later: Column) {
        if let (Column::Axes(xs, ys), Column::Axes(new_xs, new_ys)) = (&*self, &mut later) {
            for row in (0..xs.len()).filter(|&row| !xs[row].is_nan()) {
                if new_xs[row].is_nan() {
                    (new_xs[row], new_ys[row]) = (xs[row], ys[row]);
                }
            }
        }
        *self = later;
    }

    pub fn only_where(self, present: &[bool]) -> Column {
        Column::Partly(Box::new(self), present.to_vec())
    }
}

/// One field of each record.
#[inline]
pub fn each<Record, T: Send>(
    records: &[impl Borrow<Record> + Sync],
    field: impl Fn(&Record) -> T + Sync,
) -> Vec<T> {
    parallel::collect(records.len(), |index| field(records[index].borrow()))
}
