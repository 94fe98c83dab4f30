//! An operator's results by column, before they take the input's types and coordinates.

use super::{Ticks, Time};
use crate::space::Point;

pub type Table = Vec<(&'static str, Column)>;

pub enum Column {
    /// Becomes two columns, `<name>_X` and `<name>_Y`.
    Points(Vec<Point>),
    Times(Vec<Time>),
    Durations(Vec<Ticks>),
    Metres(Vec<f64>),
    Counts(Vec<u32>),
    Flags(Vec<bool>),
    /// 1 for a row that is added, -1 for one that is withdrawn.
    Changes(Vec<i8>),
    /// Counted from 0. Negative is null.
    Indices(Vec<i32>),
}
