//! The extension module, `tarry._core`. Nothing else knows of Python.

#[cfg(target_os = "linux")]
mod allocator;
mod columns;
mod fences;
mod job;
mod roads;
mod stream;
mod supervise;
mod traffic;

use pyo3::prelude::*;

use crate::error::Error;

pyo3::import_exception!(tarry.errors, TarryError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        TarryError::new_err(error.to_string())
    }
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    if cfg!(debug_assertions) {
        let category = module.py().get_type::<pyo3::exceptions::PyRuntimeWarning>();
        PyErr::warn(module.py(), &category, c"this is a debug build of tarry, and slow", 1)?;
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("BadShape", module.py().get_type::<fences::BadShape>())?;
    module.add_class::<fences::FenceSet>()?;
    module.add_function(wrap_pyfunction!(columns::filter, module)?)?;
    module.add_function(wrap_pyfunction!(columns::gather, module)?)?;
    module.add_class::<roads::RoadNetwork>()?;
    module.add_class::<traffic::Standing>()?;
    module.add_function(wrap_pyfunction!(traffic::simulate, module)?)?;
    module.add_class::<job::Job>()?;
    module.add_class::<stream::Stream>()?;
    module.add_function(wrap_pyfunction!(columns::convert_geohashes, module)?)?;
    module.add_function(wrap_pyfunction!(columns::parse_times, module)?)?;
    module.add_function(wrap_pyfunction!(columns::take, module)?)?;
    module.add_function(wrap_pyfunction!(columns::wkb_points, module)?)?;
    module.add_function(wrap_pyfunction!(columns::track_hashes, module)?)
}
