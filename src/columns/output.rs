//! An operator's table as Arrow, in the input's types and coordinates.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int8Array, Int32Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Field, Schema};

use super::layout::{Coordinates, Layout};
use crate::error::Result;
use crate::space::{Point, mercator};
use crate::track::{Column, Table};

/// An operator's own columns.
pub struct Output {
    pub batch: RecordBatch,
    /// What each is, for what only Python can do: to project an `x` and a `y`, and to store a
    /// `time` or a `duration` as the frame's library stored the input's.
    pub kinds: Vec<&'static str>,
}

pub fn to_output(table: Table, layout: &Layout) -> Result<Output> {
    let (mut fields, mut arrays, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
    for (name, column) in table {
        let nullable = matches!(column, Column::Indices(_));
        let mut add = |suffix: &str, kind: &'static str, array: ArrayRef| {
            let field = Field::new(format!("{name}{suffix}"), array.data_type().clone(), nullable);
            fields.push(field);
            kinds.push(kind);
            arrays.push(array);
        };
        match column {
            Column::Points(mut points) => {
                if layout.coordinates == Coordinates::WebMercator {
                    points.iter_mut().for_each(|point| *point = mercator::from_degrees(*point));
                }
                add("_X", "x", axis(&points, |point| point.x));
                add("_Y", "y", axis(&points, |point| point.y));
            }
            Column::Times(times) => add("", "time", layout.time.write_times(times)?),
            Column::Durations(ticks) => add("", "duration", layout.time.write_durations(ticks)?),
            Column::Metres(metres) => add("", "other", Arc::new(Float64Array::from(metres))),
            Column::Flags(flags) => add("", "other", Arc::new(BooleanArray::from(flags))),
            Column::Changes(changes) => add("", "other", Arc::new(Int8Array::from(changes))),
            Column::Counts(counts) => {
                let counts = counts.into_iter().map(|count| count.min(i32::MAX as u32) as i32);
                add("", "other", Arc::new(Int32Array::from_iter_values(counts)));
            }
            Column::Indices(indices) => {
                let valid = BooleanBuffer::collect_bool(indices.len(), |row| indices[row] >= 0);
                add("", "other", Arc::new(Int32Array::new(indices.into(), Some(valid.into()))));
            }
        }
    }
    Ok(Output { batch: RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?, kinds })
}

fn axis(points: &[Point], coordinate: impl Fn(&Point) -> f64) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(points.iter().map(coordinate)))
}
