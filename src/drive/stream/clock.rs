//! The time that a stream's tracks agree on. It is a median, so that no one device can move it.

use crate::track::{Ticks, Time};

/// A track heard from within this many rows is active, as is any in the latest batch.
pub const RECENT_ROWS: u64 = 256;

/// At least this many tracks count as active, so that one can be outvoted.
pub const LEAST_ACTIVE: usize = 3;

pub struct Voice {
    pub newest: Time,
    pub is_active: bool,
}

/// The lower median of the live tracks' newest times. A track is live unless it is more than
/// `horizon` behind the median of the active ones, so that tracks which ended cannot stop the clock.
pub fn median_time(voices: &[Voice], horizon: Ticks) -> Option<Time> {
    let pace = lower_median(voices.iter().filter(|voice| voice.is_active))?;
    lower_median(voices.iter().filter(|v| v.newest >= pace.saturating_sub_unsigned(horizon)))
}

fn lower_median<'a>(voices: impl Iterator<Item = &'a Voice>) -> Option<Time> {
    let mut times = Vec::from_iter(voices.map(|voice| voice.newest));
    let middle = times.len().checked_sub(1)? / 2;
    Some(*times.select_nth_unstable(middle).1)
}
