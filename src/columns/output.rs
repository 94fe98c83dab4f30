//! An operator's table as Arrow, in the input's types and coordinates.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int8Array, Int32Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Field, Schema};

use super::layout::{Coordinates, Layout};
use crate::error::Result;
use crate::space::{Point, mercator};
use crate::track::{Column, Table};

/// Each field's metadata gives its `kind`, for what only Python can do: to project `x` and `y`,
/// and to store a `time` or a `duration` as the frame's library stored the input's.
pub fn to_batch(table: Table, layout: &Layout) -> Result<RecordBatch> {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (name, column) in table {
        let nullable = matches!(column, Column::Indices(_));
        let mut add = |suffix: &str, kind: &str, array: ArrayRef| {
            let field = Field::new(format!("{name}{suffix}"), array.data_type().clone(), nullable);
            fields.push(field.with_metadata(HashMap::from([("kind".into(), kind.into())])));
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
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}

fn axis(points: &[Point], coordinate: impl Fn(&Point) -> f64) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(points.iter().map(coordinate)))
}
