//! An operator's table as Arrow, in the input's types and coordinates.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int8Array, Int32Array, Int64Array, LargeListArray,
    LargeStringArray, RecordBatch, UInt8Array, UInt32Array, make_array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{Field, Schema};

use super::geohashes::labels;
use super::layout::{Coordinates, Layout};
use super::wkb::{wkb_hulls, wkb_lines};
use crate::error::Result;
use crate::parallel;
use crate::space::geohash::Cell;
use crate::space::{Point, mercator};
use crate::track::{Column, Side, Table};

/// An operator's own columns.
pub struct Output {
    pub batch: RecordBatch,
    /// What each is, for what only Python can do: to project an `x`, a `y` and a `geometry`, and to
    /// store a `time`, a `duration`, a `track` or a `query` as the frame's library stored the input's.
    pub kinds: Vec<&'static str>,
}

/// A suffix for the name, a kind, and the values.
type Part = (&'static str, &'static str, ArrayRef);

/// Turns the numbers by which an operator knows tracks into their ids.
pub trait Namer: Sync {
    fn name(&self, side: Side, numbers: &ScalarBuffer<u32>) -> Result<ArrayRef>;
}

pub fn to_output(table: Table, layout: &Layout, namer: Option<&dyn Namer>) -> Result<Output> {
    let converted = parallel::tasks(table, |(name, column)| {
        let nullable = matches!(
            column,
            Column::Axes(..) | Column::Indices(_) | Column::Measures(_) | Column::Partly(..)
        );
        to_arrays(column, None, layout, namer).map(|parts| (name, nullable, parts))
    });
    let (mut fields, mut arrays, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
    for column in converted {
        let (name, nullable, parts) = column?;
        for (suffix, kind, array) in parts {
            fields.push(Field::new(format!("{name}{suffix}"), array.data_type().clone(), nullable));
            kinds.push(kind);
            arrays.push(array);
        }
    }
    Ok(Output { batch: RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?, kinds })
}

fn to_arrays(
    column: Column,
    nulls: Option<NullBuffer>,
    layout: &Layout,
    namer: Option<&dyn Namer>,
) -> Result<Vec<Part>> {
    let project = |points: &mut [Point]| {
        if layout.coordinates == Coordinates::WebMercator {
            points.iter_mut().for_each(|point| *point = mercator::from_degrees(*point));
        }
    };
    let (kind, array): (_, ArrayRef) = match column {
        Column::Partly(column, present) if present.is_empty() => {
            return to_arrays(*column, None, layout, namer);
        }
        Column::Partly(column, present) => {
            return to_arrays(*column, Some(bits(&present, |&flag| flag).into()), layout, namer);
        }
        Column::Tracks(side, numbers) => {
            let ids = namer.expect("only sweeps refer to tracks").name(side, &numbers.into())?;
            (if side == Side::Objects { "track" } else { "query" }, ids)
        }
        Column::Fences(numbers) => ("fence", Arc::new(UInt32Array::new(numbers.into(), nulls))),
        Column::Ways(numbers) => ("way", Arc::new(UInt32Array::new(numbers.into(), nulls))),
        Column::Words { codes, words } => {
            let (words, codes) =
                (LargeStringArray::from(words.to_vec()), UInt8Array::new(codes.into(), nulls));
            ("other", arrow_select::take::take(&words, &codes, None)?)
        }
        Column::Lists(values, lengths) => {
            let (_, kind, values) = to_arrays(*values, None, layout, namer)?.remove(0);
            let field = Field::new_list_field(values.data_type().clone(), true);
            let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|&own| own as usize));
            (kind, Arc::new(LargeListArray::try_new(field.into(), offsets, values, nulls)?))
        }
        Column::Points(mut points) => {
            project(&mut points);
            let axis = |of: fn(&Point) -> f64| {
                Float64Array::new(points.iter().map(of).collect(), nulls.clone())
            };
            return Ok(vec![
                ("_X", "x", Arc::new(axis(|p| p.x))),
                ("_Y", "y", Arc::new(axis(|p| p.y))),
            ]);
        }
        Column::Axes(mut xs, mut ys) => {
            if layout.coordinates == Coordinates::WebMercator {
                for (x, y) in xs.iter_mut().zip(&mut ys) {
                    Point { x: *x, y: *y } = mercator::from_degrees(Point { x: *x, y: *y });
                }
            }
            let nulls = NullBuffer::from(bits(&xs, |x| !x.is_nan()));
            let axis =
                |values: Vec<f64>| Arc::new(Float64Array::new(values.into(), Some(nulls.clone())));
            return Ok(vec![("_X", "x", axis(xs)), ("_Y", "y", axis(ys))]);
        }
        Column::Lines(mut lines) => {
            lines.iter_mut().for_each(|line| project(line));
            ("geometry", Arc::new(wkb_lines(&lines, nulls)))
        }
        Column::Hulls(mut hulls) => {
            hulls.iter_mut().for_each(|hull| project(hull));
            ("geometry", Arc::new(wkb_hulls(&hulls)))
        }
        Column::Times(times) => ("time", with_nulls(layout.time.write_times(times)?, nulls)?),
        Column::Durations(ticks) => {
            ("duration", with_nulls(layout.time.write_durations(ticks)?, nulls)?)
        }
        Column::Metres(metres) => ("other", Arc::new(Float64Array::new(metres.into(), nulls))),
        Column::Measures(values) => {
            let nulls = bits(&values, |value| !value.is_nan()).into();
            ("measure", Arc::new(Float64Array::new(values.into(), Some(nulls))))
        }
        Column::Flags(flags) => ("other", Arc::new(BooleanArray::new(bits(&flags, |&f| f), nulls))),
        Column::Changes(changes) => ("other", Arc::new(Int8Array::new(changes.into(), nulls))),
        Column::Counts(counts) => {
            let counts: Vec<_> =
                counts.into_iter().map(|n| n.min(i32::MAX as u32) as i32).collect();
            ("other", Arc::new(Int32Array::new(counts.into(), nulls)))
        }
        Column::Indices(indices) => {
            let nulls = bits(&indices, |&index| index >= 0).into();
            ("other", Arc::new(Int32Array::new(indices.into(), Some(nulls))))
        }
        Column::Codes(codes) => {
            let codes: Vec<_> = codes.into_iter().map(|code| code as i64).collect();
            ("other", Arc::new(Int64Array::new(codes.into(), nulls)))
        }
        Column::Geohashes { codes, bits } => (
            "other",
            Arc::new(labels(codes.len(), |index| Cell { code: codes[index], bits }, nulls)),
        ),
    };
    Ok(vec![("", kind, array)])
}

fn bits<T>(values: &[T], test: impl Fn(&T) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(values.len(), |index| test(&values[index]))
}

fn with_nulls(array: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().nulls(nulls).build()?))
}
