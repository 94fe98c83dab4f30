//! A sweep over whole frames: tracks are numbered, rows grouped by period, and periods answered.

mod numbering;
mod periods;

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;

pub use self::numbering::Numbering;
use self::periods::Periods;
use super::{FrameDriver, Input};
use crate::columns::{Namer, gather, ids_at};
use crate::drive::timeline::{IdOrder, Run, Timeline};
use crate::drive::turns::Turns;
use crate::error::Result;
use crate::parallel;
use crate::sweep::{Sweep, check_size, most_rows};
use crate::track::{Side, Table, Time};

/// Threads take turns only if each gets so many periods, and all follow at most so many tracks.
const LEAST_TURNS: usize = 3;
const MOST_TRACKS: usize = 1 << 22;

/// Numbers follow the ids.
struct ByNumber;

impl IdOrder for ByNumber {
    fn sort(&self, _: Side, numbers: &mut [u32]) {
        numbers.sort();
    }
}

/// Each side's ids, by number.
pub struct Names([Option<ArrayRef>; 2]);

impl Namer for Names {
    fn name(&self, side: Side, numbers: &ScalarBuffer<u32>) -> Result<ArrayRef> {
        let ids = self.0[side as usize].as_ref().or(self.0[0].as_ref());
        gather(ids.expect("there are always objects"), numbers)
    }
}

impl FrameDriver<'_> {
    pub(super) fn run_across<S: Sweep>(&self, sweep: &S) -> Result<(Table, Names)> {
        let (mut timeline, mut sides, mut names) = (Timeline::new(), Vec::new(), [None, None]);
        let mut tracks = 0;
        for (side, Input { batches, fixes }) in Side::BOTH.into_iter().zip(&self.inputs) {
            let numbering = Numbering::new(fixes, &self.workers)?;
            tracks += numbering.id_rows.len();
            timeline.reserve(side, numbering.id_rows.len());
            names[side as usize] = Some(ids_at(batches, &numbering.id_rows)?);
            sides.push(Periods::new(fixes, numbering, sweep.schedule()));
        }
        let mut walk = Walk { timeline, sides: &sides, taken: [0; 2], rows: 0, reports: true };
        let run = Run { sweep, order: &ByNumber, progress: self.workers.progress, turns: None };
        let answers = loop {
            if !walk.step(&run)? {
                break walk.finish(&run)?;
            }
            let count = self.workers.count().min(walk.periods_left() / LEAST_TURNS);
            let count = count.min(MOST_TRACKS / tracks);
            if let Some(merger) = walk.timeline.merger(sweep).filter(|_| count > 1) {
                break merger(walk.finish_in_turns(&run, count)?);
            }
        };
        Ok((sweep.tabulate(&answers), Names(names)))
    }
}

/// A timeline on its way through the periods of each side.
struct Walk<'a, S: Sweep> {
    timeline: Timeline<S>,
    sides: &'a [Periods<'a>],
    /// How many periods of each side it has taken, and how many rows.
    taken: [usize; 2],
    rows: usize,
    /// Of several, only one reports progress.
    reports: bool,
}

impl<S: Sweep> Walk<'_, S> {
    fn periods_left(&self) -> usize {
        self.sides[0].count() - self.taken[0]
    }

    /// Goes through the next period that has a fix, and returns whether there was one.
    fn step(&mut self, run: &Run<S, ByNumber>) -> Result<bool> {
        let next = self.sides.iter().zip(self.taken).filter_map(|(own, at)| own.earliest(at));
        let Some(earliest) = next.min() else { return Ok(false) };
        self.timeline.wait(run, Some(earliest), Time::MAX)?;
        let end = run.sweep.schedule().end_of(earliest);
        for ((side, periods), at) in Side::BOTH.into_iter().zip(self.sides).zip(&mut self.taken) {
            if periods.earliest(*at).is_some_and(|earliest| earliest <= end) {
                let rows = periods.give(*at, end, &mut self.timeline, run.sweep, side);
                (*at, self.rows) = (*at + 1, self.rows + rows);
                if self.reports {
                    run.progress.add(rows)?;
                }
            }
        }
        // Counted so, they leave out the later periods that other threads have gone on to.
        let (earlier, own) = (self.timeline.rows(run), run.sweep.rows(&self.timeline.answers));
        self.timeline.answer(run, earliest, end)?;
        let added = run.sweep.rows(&self.timeline.answers) - own;
        let rows = (earlier + added) as f64;
        // Traffic comes and goes, so the rows so far say little until there are many.
        if added > 0 && rows > most_rows() / 50.0 {
            let all: usize = self.sides.iter().map(|own| own.fixes.rows()).sum();
            let expected = rows * all as f64 / self.rows as f64;
            check_size(if expected > 3.0 * most_rows() { expected } else { 0.0 })?;
        }
        Ok(true)
    }

    fn finish(mut self, run: &Run<S, ByNumber>) -> Result<S::Answers> {
        while self.step(run)? {}
        self.timeline.wait(run, None, Time::MAX)?;
        self.timeline.check(run.sweep)?;
        Ok(self.timeline.answers)
    }

    /// `finish` on so many threads, with the answers of each.
    fn finish_in_turns(mut self, run: &Run<S, ByNumber>, count: usize) -> Result<Vec<S::Answers>> {
        let turns = &Turns::new(self.timeline.rows(run));
        let (run, earlier) =
            (&Run { turns: Some(turns), ..*run }, std::mem::take(&mut self.timeline.answers));
        let copy = |_| Walk { timeline: self.timeline.clone(), reports: false, ..self };
        let copies = Vec::from_iter((1..count).map(copy));
        let later = parallel::tasks([self].into_iter().chain(copies), |walk| {
            walk.finish(run).inspect_err(|_| turns.stop())
        });
        [Ok(earlier)].into_iter().chain(later).collect()
    }
}
