//! Shares periods among threads that each follow all tracks: the first to reach one answers it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use crate::track::Time;

pub struct Turns {
    /// The end of the latest period that some thread has taken.
    claimed: AtomicI64,
    rows: AtomicUsize,
}

impl Turns {
    /// With the `rows` that were found before.
    pub fn new(rows: usize) -> Self {
        Self { claimed: AtomicI64::new(Time::MIN), rows: AtomicUsize::new(rows) }
    }

    /// Whether the period that ends at `end` falls to the caller. Each must ask about every one.
    pub fn claim(&self, end: Time) -> bool {
        self.claimed.load(Relaxed) < end && self.claimed.fetch_max(end, Relaxed) < end
    }

    /// Leaves no period to anyone.
    pub fn stop(&self) {
        self.claimed.store(Time::MAX, Relaxed);
    }

    pub fn add_rows(&self, rows: usize) {
        self.rows.fetch_add(rows, Relaxed);
    }

    pub fn rows(&self) -> usize {
        self.rows.load(Relaxed)
    }
}
