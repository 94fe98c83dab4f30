//! An operator, or a chain of them, that is ready to run on frames of one layout.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use pyo3::prelude::*;
use pyo3_arrow::{PyArray, PyDataType, PyRecordBatch, PyTable};
use serde::de::DeserializeOwned;

use super::supervise::supervise;
use crate::columns::{InvalidRows, Layout, Output};
use crate::drive::frame::FrameDriver;
use crate::error::{Error, Result};
use crate::kernel::{self, Kernel};

#[pyclass(frozen, module = "tarry._core")]
pub struct Job {
    pub kernels: Vec<Kernel>,
    pub layout: Layout,
}

pub type Columns = (PyRecordBatch, Vec<&'static str>);
pub type Invalid = Option<([usize; 4], usize)>;

#[pymethods]
impl Job {
    #[new]
    fn new(kernels: &str, coordinates: &str, time_type: PyDataType, unit: &str) -> Result<Self> {
        let layout = Layout::new(from_json(coordinates)?, time_type.into_inner(), unit)?;
        Ok(Self { kernels: from_json(kernels)?, layout })
    }

    fn run(
        &self,
        py: Python,
        fixes: PyTable,
        report: Option<Py<PyAny>>,
    ) -> PyResult<(Columns, Option<PyArray>, Invalid)> {
        let batches = fixes.batches();
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let outcome = supervise(py, rows, report, |workers| {
            let driver = FrameDriver::new(batches, &self.layout, workers)?;
            kernel::run(&self.kernels, self.layout.units(), driver)?
        })?;
        let id_rows = outcome.id_rows.map(Int64Array::from);
        let id_rows = id_rows.map(|rows| PyArray::from_array_ref(Arc::new(rows)));
        Ok((export(outcome.columns), id_rows, counts(outcome.invalid)))
    }

    fn count_invalid(&self, py: Python, fixes: PyTable) -> PyResult<Invalid> {
        let rows = fixes.batches().iter().map(RecordBatch::num_rows).sum();
        supervise(py, rows, None, |workers| {
            Ok(counts(FrameDriver::new(fixes.batches(), &self.layout, workers)?.invalid()))
        })
    }
}

pub fn export(output: Output) -> Columns {
    (output.batch.into(), output.kinds)
}

pub fn counts(invalid: InvalidRows) -> Invalid {
    let InvalidRows { no_id, no_time, no_position, off_the_map, first_row } = invalid;
    Some(([no_id, no_time, no_position, off_the_map], first_row?))
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::Input(format!("bad options: {error}")))
}
