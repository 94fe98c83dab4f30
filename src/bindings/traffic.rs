//! Simulated traffic, and queries that stand still.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch};
use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatch;

use super::job::from_json;
use super::roads::RoadNetwork;
use super::supervise::supervise;
use crate::columns::{Coordinates, wkb_lines};
use crate::error::Result;
use crate::simulate::{RealRoads, Sample, StreetGrid, Traffic};
use crate::space::Point;
use crate::sweep::check_size;
use crate::{join, parallel};

/// The rows go by tick, and then by track. Without roads, they are on a grid and in metres.
#[pyfunction]
pub fn simulate(
    py: Python,
    options: &str,
    grid: (i64, f64),
    roads: Option<&Bound<RoadNetwork>>,
) -> PyResult<PyRecordBatch> {
    let (traffic, roads): (Traffic, _) = (from_json(options)?, roads.map(Bound::get));
    let (tracks, ticks) = (traffic.tracks, traffic.ticks);
    check_size(4.0 * tracks as f64 * ticks as f64).map_err(|_| {
        crate::error::Error::Input(
            "so many fixes would not fit in memory: simulate fewer tracks or less time".into(),
        )
    })?;
    supervise(py, tracks * ticks, None, |_| {
        let samples = match roads {
            Some(RoadNetwork(network)) => RealRoads::new(network)?.carry(&traffic),
            None => traffic.run(&StreetGrid { junctions: grid.0, block: grid.1 }),
        };
        let sample = |row: usize| &samples[row % tracks * ticks + row / tracks];
        let number = |field: fn(&Sample) -> f64| {
            let numbers = parallel::collect(samples.len(), |row| field(sample(row)));
            Arc::new(Float64Array::from(numbers)) as ArrayRef
        };
        let flag = |field: fn(&Sample) -> bool| {
            let flags = parallel::collect(samples.len(), |row| field(sample(row)));
            Arc::new(BooleanArray::from(flags)) as ArrayRef
        };
        let junctions = parallel::collect(samples.len(), |row| sample(row).next_junction);
        let mut columns = vec![
            ("x", number(|own| own.seen.x)),
            ("y", number(|own| own.seen.y)),
            ("true_x", number(|own| own.truth.x)),
            ("true_y", number(|own| own.truth.y)),
            ("destination", Arc::new(Int64Array::from(junctions))),
            ("is_spike", flag(|own| own.is_spike)),
            ("is_lost", flag(|own| own.is_lost)),
        ];
        if traffic.keeps_traces {
            let traces = parallel::collect(samples.len(), |row| sample(row).trace.clone());
            columns.push(("true_distance", number(|own| own.distance)));
            columns.push(("true_route", Arc::new(wkb_lines(&traces, None))));
        }
        Ok(RecordBatch::try_from_iter(columns)?.into())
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
        let point = |[x, y]: [f64; 2]| coordinates.read(Point { x, y });
        let numbers = batch.column(0).as_primitive::<UInt32Type>().values().to_vec();
        Ok(Self(Arc::new(join::Standing {
            numbers,
            points: pairs(1).map(point).collect(),
            sizes: pairs(3).collect(),
        })))
    }
}
