//! The one place that releases the GIL. While long work runs on the pool, the calling thread
//! shows progress and listens for Ctrl-C.

use std::num::NonZero;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::drive::{Progress, Workers};
use crate::error::{Error, Result};

/// Fewer rows are done before threads would wake.
const THREADED_ROWS: usize = 30_000;
const CHECK_EVERY: Duration = Duration::from_millis(50);
const MOST_THREADS: usize = 1024;

/// Runs `work` over `rows` rows, and calls `report` now and then with how many are done.
pub fn supervise<T: Send>(
    py: Python,
    rows: usize,
    report: Option<Py<PyAny>>,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    supervise_slow(py, rows, 1, report, work)
}

/// The same, if a row takes as long as `effort` quick ones.
pub fn supervise_slow<T: Send>(
    py: Python,
    rows: usize,
    effort: usize,
    report: Option<Py<PyAny>>,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let progress = &Progress::default();
    if rows.saturating_mul(effort) < THREADED_ROWS {
        return Ok(py.detach(|| work(Workers { pool: None, progress }))?);
    }
    let pool = &*pool(py)?;
    let check = || {
        Python::attach(|py| {
            py.check_signals()?;
            let done = progress.rows().min(rows);
            report.iter().try_for_each(|report| report.call1(py, (done,)).map(drop))
        })
    };
    py.detach(|| {
        let (sender, receiver) = channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(Workers { pool: Some(pool), progress }))));
            loop {
                match receiver.recv_timeout(CHECK_EVERY) {
                    Ok(result) => return Ok(result?),
                    Err(RecvTimeoutError::Timeout) => check().inspect_err(|_| progress.cancel())?,
                    // The work panicked, and the scope will pass that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Cancelled.into()),
                }
            }
        })
    })
}

/// Runs work that must not be stopped half way. Ctrl-C takes effect after it.
pub fn unattended<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> T {
    py.detach(work)
}

/// `unattended`, on all threads if there are so many `rows` that it pays.
pub fn unattended_on_threads<T: Send>(
    py: Python,
    rows: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if rows < THREADED_ROWS {
        return unattended(py, work);
    }
    let pool = pool(py)?;
    unattended(py, || pool.install(work))
}

/// This process's pool. Holding the GIL keeps a fork from copying the lock while it is held.
fn pool(_: Python) -> Result<Arc<ThreadPool>> {
    struct Owned {
        process: u32,
        limit: Option<usize>,
        pool: Arc<ThreadPool>,
    }
    static POOL: Mutex<Option<Owned>> = Mutex::new(None);

    let (process, limit) = (std::process::id(), thread_limit()?);
    let mut owned = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    // A pool from before a fork has no threads here, and would wait for them when dropped.
    std::mem::forget(owned.take_if(|owned| owned.process != process));
    if let Some(owned) = owned.as_ref().filter(|owned| owned.limit == limit) {
        return Ok(owned.pool.clone());
    }
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let pool = ThreadPoolBuilder::new()
        .num_threads(limit.unwrap_or_else(cores))
        .thread_name(|number| format!("tarry-{number}"))
        .build()
        .map_err(|error| {
            Error::Input(format!("cannot start threads ({error}): lower TARRY_THREADS"))
        })?;
    Ok(owned.insert(Owned { process, limit, pool: Arc::new(pool) }).pool.clone())
}

fn thread_limit() -> Result<Option<usize>> {
    let Some(text) = std::env::var("TARRY_THREADS").ok().filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    match text.parse() {
        Ok(threads @ 1..=MOST_THREADS) => Ok(Some(threads)),
        _ => Err(Error::Input(format!(
            "TARRY_THREADS is {text:?}: set it to a number from 1 to {MOST_THREADS}, or unset it"
        ))),
    }
}
