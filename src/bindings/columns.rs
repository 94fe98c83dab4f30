//! Column conversions that Python needs apart from any operator.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow_select::filter::FilterBuilder;
use pyo3::prelude::*;
use pyo3_arrow::{PyArray, PyChunkedArray, PyRecordBatch, PyTable};

use super::job::from_json;
use super::supervise::supervise;
use crate::columns::{self, CHUNK_ROWS};
use crate::error::Result;

#[pyfunction]
pub fn parse_times(py: Python, texts: PyChunkedArray, zoned: bool) -> PyResult<Vec<PyArray>> {
    let parsed = map_pieces(py, &texts, |texts| columns::parse_times(texts, zoned))?;
    let zone = zoned.then_some("UTC");
    Ok(parsed.into_iter().map(|times| export(times.with_timezone_opt(zone))).collect())
}

#[pyfunction]
pub fn wkb_points(py: Python, shapes: PyChunkedArray) -> PyResult<Vec<(PyArray, PyArray)>> {
    let points = map_pieces(py, &shapes, columns::wkb_points)?;
    Ok(points.into_iter().map(|(xs, ys)| (export(xs), export(ys))).collect())
}

#[pyfunction]
pub fn track_hashes(ids: PyRecordBatch) -> Result<PyArray> {
    let ids: RecordBatch = ids.into_inner();
    Ok(export(columns::track_hashes(&ids)?))
}

/// pyarrow's own `take` first joins all the chunks, and refuses views.
#[pyfunction]
pub fn take(py: Python, column: PyChunkedArray, rows: PyArray) -> PyResult<PyArray> {
    let ((chunks, field), rows) = (column.into_inner(), rows.array().as_primitive::<Int64Type>());
    let taken = supervise(py, rows.len(), None, |_| {
        columns::take(&chunks, field.data_type(), rows.values())
    })?;
    Ok(PyArray::new(taken, field))
}

/// `take` by the core's own numbers, which have no nulls.
#[pyfunction]
pub fn gather(py: Python, values: PyArray, indices: PyArray) -> PyResult<PyArray> {
    let indices = indices.array().as_primitive::<UInt32Type>().values();
    let taken = supervise(py, indices.len(), None, |_| columns::gather(values.array(), indices))?;
    Ok(PyArray::new(taken, values.field().clone()))
}

/// The rows that are `kept` of each column, on all threads, and then the numbers of those rows.
#[pyfunction]
pub fn filter(py: Python, columns: Vec<PyArray>, kept: PyArray) -> PyResult<Vec<PyArray>> {
    let kept = kept.array().as_boolean();
    let columns = Vec::from_iter(columns.iter().map(Some).chain([None]));
    let filtered = supervise(py, kept.len(), None, |workers| {
        let predicate = FilterBuilder::new(kept).optimize().build();
        workers.map(&columns, |column| match column {
            Some(column) => Ok(predicate.filter(column.array())?),
            None => {
                let mut rows = Vec::with_capacity(predicate.count());
                kept.values()
                    .set_slices()
                    .for_each(|(from, to)| rows.extend(from as i64..to as i64));
                Ok(Arc::new(Int64Array::from(rows)) as ArrayRef)
            }
        })
    })?;
    Ok(filtered.into_iter().map(PyArray::from_array_ref).collect())
}

#[pyfunction]
pub fn convert_geohashes(py: Python, table: PyTable, steps: &str) -> PyResult<Vec<Vec<PyArray>>> {
    let (steps, (batches, schema)) = (from_json::<Vec<_>>(steps)?, table.into_inner());
    let mut pieces = columns::pieces(&batches);
    if pieces.is_empty() {
        // To show the types.
        pieces.push(RecordBatch::new_empty(schema));
    }
    let rows = pieces.iter().map(RecordBatch::num_rows).sum();
    let converted = supervise(py, rows, None, |workers| {
        workers.map(&pieces, |piece| {
            workers.progress.check().and_then(|()| columns::convert_geohashes(piece, &steps))
        })
    })?;
    Ok(converted
        .into_iter()
        .map(|own| own.into_iter().map(PyArray::from_array_ref).collect())
        .collect())
}

fn map_pieces<T: Send>(
    py: Python,
    column: &PyChunkedArray,
    convert: impl Fn(&dyn Array) -> Result<T> + Sync,
) -> PyResult<Vec<T>> {
    let mut pieces: Vec<ArrayRef> = Vec::new();
    for chunk in column.chunks() {
        let starts = (0..chunk.len()).step_by(CHUNK_ROWS);
        pieces.extend(starts.map(|start| chunk.slice(start, CHUNK_ROWS.min(chunk.len() - start))));
    }
    let rows = pieces.iter().map(Array::len).sum();
    supervise(py, rows, None, |workers| {
        workers.map(&pieces, |piece| workers.progress.check().and_then(|()| convert(piece)))
    })
}

fn export(array: impl Array + 'static) -> PyArray {
    PyArray::from_array_ref(Arc::new(array))
}
