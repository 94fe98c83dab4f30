//! Fixes that wait for their period to be complete, and the timeline that they then go to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::super::outbox::Entry;
use super::members::Members;
use crate::columns::RowStore;
use crate::drive::Progress;
use crate::drive::timeline::{IdOrder, Run, Timeline};
use crate::error::Result;
use crate::sweep::{Report, Sweep};
use crate::track::{Side, Time};

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Waiting<S: Sweep> {
    pub members: [Members; 2],
    pub timeline: Timeline<S>,
    /// Whether any period has passed since the answers were last cleared.
    pub has_answers: bool,
    /// As they came, and then by the end of their period.
    unsorted: Vec<Numbered>,
    periods: BTreeMap<Time, Vec<Numbered>>,
    /// The periods that end by this time have been answered.
    answered: Time,
}

type Numbered = (Side, u32, Report);

impl<S: Sweep> Clone for Waiting<S> {
    fn clone(&self) -> Self {
        let (members, timeline) = (self.members.clone(), self.timeline.clone());
        let (unsorted, periods) = (self.unsorted.clone(), self.periods.clone());
        Self { members, timeline, unsorted, periods, ..*self }
    }
}

impl IdOrder for [Members; 2] {
    fn sort(&self, side: Side, numbers: &mut [u32]) {
        self[side as usize].sort(numbers);
    }
}

impl<S: Sweep> Waiting<S> {
    pub fn new() -> Self {
        let (members, unsorted, periods) = Default::default();
        let timeline = Timeline::new();
        Self { members, timeline, has_answers: false, unsorted, periods, answered: Time::MIN }
    }

    pub fn is_sound(&self, sweep: &S) -> bool {
        let counts = self.members.each_ref().map(Members::span);
        let mut fixes = self.periods.values().flatten().chain(&self.unsorted);
        self.members.iter().all(Members::is_sound)
            && fixes.all(|&(side, number, _)| (number as usize) < counts[side as usize])
            && self.timeline.is_sound(sweep, counts)
    }

    /// Takes fixes that are in order within each track, and the handles of tracks that are gone.
    pub fn add(
        &mut self,
        side: Side,
        entries: &[Entry<Report>],
        gone: &[u64],
        ids: &RowStore,
    ) -> Result<()> {
        let members = &mut self.members[side as usize];
        let heard = Vec::from_iter(entries.iter().map(|entry| (entry.id, entry.output.fix.time)));
        let numbered = members.number(&heard, ids)?.into_iter().zip(entries);
        self.unsorted.extend(numbered.map(|(number, entry)| (side, number, entry.output)));
        members.retired.extend(gone);
        self.timeline.reserve(side, members.span());
        Ok(())
    }

    /// Answers the periods that end by `complete`.
    pub fn answer(&mut self, sweep: &S, complete: Time) -> Result<()> {
        let (schedule, timeline) = (sweep.schedule(), &mut self.timeline);
        for numbered in std::mem::take(&mut self.unsorted) {
            self.periods.entry(schedule.end_of(numbered.2.fix.time)).or_default().push(numbered);
        }
        let run = Run { sweep, order: &self.members, progress: &Progress::default(), turns: None };
        self.has_answers = true;
        while let Some(period) = self.periods.first_entry() {
            let times = period.get().iter().map(|(.., report)| report.fix.time);
            let (earliest, end) = (times.fold(Time::MAX, Time::min), *period.key());
            timeline.wait(&run, Some(earliest), complete)?;
            if end > complete {
                return Ok(());
            }
            for (side, number, report) in period.remove() {
                timeline.take(sweep, side, number, &report, end);
            }
            self.answered = end;
            timeline.answer(&run, earliest, end)?;
        }
        timeline.wait(&run, None, complete)
    }

    /// Forgets the answers. Returns each side's handles of ids that are no longer needed.
    pub fn clear(&mut self) -> [Vec<u64>; 2] {
        if !std::mem::take(&mut self.has_answers) {
            return Default::default();
        }
        self.timeline.answers = Default::default();
        Side::BOTH.map(|side| {
            let try_free = |number| self.timeline.try_free(side, number);
            self.members[side as usize].release(self.answered, try_free)
        })
    }
}
