//! Simulated traffic, and queries that stand still.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch};
use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatch;

use super::job::from_json;
use super::supervise::supervise;
use crate::columns::Coordinates;
use crate::error::Result;
use crate::simulate::{Sample, StreetGrid, Traffic};
use crate::space::{Point, mercator};
use crate::sweep::check_size;
use crate::{join, parallel};

/// The rows go by tick, and then by track.
#[pyfunction]
pub fn simulate(py: Python, options: &str, junctions: i64, block: f64) -> PyResult<PyRecordBatch> {
    let traffic: Traffic = from_json(options)?;
    let (tracks, ticks) = (traffic.tracks, traffic.ticks);
    check_size(2.0 * tracks as f64 * ticks as f64).map_err(|_| {
        crate::error::Error::Input(
            "so many fixes would not fit in memory: simulate fewer tracks or less time".into(),
        )
    })?;
    supervise(py, tracks * ticks, None, |_| {
        let samples = traffic.run(&StreetGrid { junctions, block });
        fn column<T: Send>(
            samples: &[Sample],
            tracks: usize,
            field: impl Fn(&Sample) -> T + Sync,
        ) -> Vec<T> {
            let ticks = samples.len() / tracks;
            parallel::collect(samples.len(), |row| {
                field(&samples[row % tracks * ticks + row / tracks])
            })
        }
        let number = |field: fn(&Sample) -> f64| {
            Arc::new(Float64Array::from(column(&samples, tracks, field))) as ArrayRef
        };
        let flag = |field: fn(&Sample) -> bool| {
            Arc::new(BooleanArray::from(column(&samples, tracks, field))) as ArrayRef
        };
        let batch = RecordBatch::try_from_iter([
            ("x", number(|own| own.seen.x)),
            ("y", number(|own| own.seen.y)),
            ("true_x", number(|own| own.truth.x)),
            ("true_y", number(|own| own.truth.y)),
            (
                "destination",
                Arc::new(Int64Array::from(column(&samples, tracks, |own| own.next_junction))),
            ),
            ("is_spike", flag(|own| own.is_spike)),
            ("is_lost", flag(|own| own.is_lost)),
        ]);
        Ok(batch?.into())
    })
}

#[pyclass(frozen, module = "tarry._core")]
pub struct Standing(pub Arc<join::Standing>);

#[pymethods]
impl Standing {
    /// The columns are each query's number, x, y and two sizes.
    #[new]
    fn new(queries: PyRecordBatch, coordinates: &str) -> Result<Self> {
        let (batch, coordinates): (RecordBatch, Coordinates) =
            (queries.into_inner(), from_json(coordinates)?);
        let pairs = |first: usize| {
            let [a, b] = [first, first + 1]
                .map(|at| batch.column(at).as_primitive::<Float64Type>().values());
            a.iter().zip(b).map(|(&a, &b)| [a, b])
        };
        let point = |[x, y]: [f64; 2]| match coordinates {
            Coordinates::WebMercator => mercator::to_degrees(Point { x, y }),
            _ => Point { x, y },
        };
        let numbers = batch.column(0).as_primitive::<UInt32Type>().values().to_vec();
        Ok(Self(Arc::new(join::Standing {
            numbers,
            points: pairs(1).map(point).collect(),
            sizes: pairs(3).collect(),
        })))
    }
}
