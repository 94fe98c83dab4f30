//! Threads for one call, and the means to watch and stop it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_utils::CachePadded;
use rayon::ThreadPool;
use rayon::prelude::*;

use crate::error::{Error, Result};

#[derive(Default)]
pub struct Progress {
    rows: CachePadded<AtomicUsize>,
    cancelled: AtomicBool,
}

impl Progress {
    /// Counts `rows` more as done, and then is `check`. Rows that are done twice count twice.
    pub fn add(&self, rows: usize) -> Result<()> {
        self.rows.fetch_add(rows, Relaxed);
        self.check()
    }

    /// Fails once the call is cancelled. Drivers ask every few milliseconds.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn rows(&self) -> usize {
        self.rows.load(Relaxed)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }
}

/// All parallel work goes through here, never to rayon's global pool: that one hangs after a fork.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// Without a pool, work runs on the calling thread.
    pub pool: Option<&'a ThreadPool>,
    pub progress: &'a Progress,
}

impl Workers<'_> {
    pub fn count(&self) -> usize {
        self.pool.map_or(1, ThreadPool::current_num_threads)
    }

    /// The results of `work` on each item, in order. A failure stops the rest.
    pub fn map<T: Sync, R: Send, E: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> std::result::Result<R, E> + Sync,
    ) -> std::result::Result<Vec<R>, E> {
        match self.pool {
            Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
            None => items.iter().map(work).collect(),
        }
    }
}
