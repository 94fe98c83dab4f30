//! The contract of an operator across tracks.
//!
//! A sweep answers period after period. It keeps a little of each track, and at the end of a period
//! sees those that are present. Like a per-track operator, it knows nothing of ids or of Arrow.

mod groups;
mod schedule;

pub use groups::{GroupOptions, HangoutGroups};
pub use schedule::Schedule;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::space::Point;
use crate::track::{Equipment, Fix, Readings, Stored, Table, Ticks, Time};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Report {
    pub fix: Fix<Readings>,
    /// The track's next fix, if it comes within the schedule's `foresight`.
    pub next: Option<(Time, Point)>,
}

/// The tracks of one side that are present at the end of a period.
#[derive(Clone, Copy)]
pub struct Present<'a, Track> {
    /// In the order of their ids. A track keeps its number until a period has ended without it.
    pub numbers: &'a [u32],
    /// By number.
    pub tracks: &'a [Track],
}

impl<Track> Present<'_, Track> {
    #[inline(always)]
    pub fn get(&self, place: usize) -> &Track {
        &self.tracks[self.numbers[place] as usize]
    }
}

pub trait Sweep: Send + Sync + 'static {
    /// All that is remembered of one track. The default is a track not yet seen.
    type Track: Stored + Default;
    /// All that is remembered across tracks.
    type State: Stored + Default;
    /// The answers to any number of periods.
    type Answers: Stored + Default;

    /// Takes its equipment: before the first fix, and in a stream whenever that changes.
    fn equip(&mut self, _equipment: &[Equipment]) {}

    fn schedule(&self) -> Schedule;

    /// After a longer silence than this, a track's past has no bearing on any answer.
    fn memory(&self) -> Ticks;

    /// About how long a silent track stays present.
    fn horizon(&self) -> Ticks;

    /// Takes a track's next fix, which is in the period that ends at `end`.
    fn take(&self, track: &mut Self::Track, report: &Report, end: Time);

    /// Once this is false, it is not asked again until the track has reported.
    fn is_present(&self, track: &Self::Track, end: Time) -> bool;

    fn answer(
        &self,
        state: &mut Self::State,
        start: Time,
        end: Time,
        present: [Present<Self::Track>; 2],
        answers: &mut Self::Answers,
    ) -> Result<()>;

    /// The period after the one last answered will have no answer.
    fn pause(&self, _state: &mut Self::State, _answers: &mut Self::Answers) {}

    fn tabulate(&self, answers: &Self::Answers) -> Table;
}
