//! A sweep over whole frames: tracks are numbered, rows grouped by period, and periods answered.

mod numbering;
mod periods;

use arrow_array::ArrayRef;

pub use self::numbering::Numbering;
use self::periods::Periods;
use super::{FrameDriver, Input};
use crate::columns::{Namer, gather, ids_at};
use crate::drive::timeline::{IdOrder, Run, Timeline};
use crate::error::Result;
use crate::sweep::{Report, Sweep, check_size, most_rows};
use crate::track::{Side, Table, Time};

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
    fn name(&self, side: Side, numbers: &[u32]) -> Result<ArrayRef> {
        let ids = self.0[side as usize].as_ref().or(self.0[0].as_ref());
        gather(ids.expect("there are always objects"), numbers)
    }
}

impl FrameDriver<'_> {
    pub(super) fn run_across<S: Sweep>(&self, sweep: &S) -> Result<(Table, Names)> {
        let (schedule, mut timeline) = (sweep.schedule(), Timeline::new());
        let (mut sides, mut names) = (Vec::new(), [None, None]);
        for (side, input) in Side::BOTH.into_iter().zip(&self.inputs) {
            let numbering = Numbering::new(&input.fixes, &self.workers)?;
            timeline.reserve(side, numbering.id_rows.len());
            names[side as usize] = Some(ids_at(input.batches, &numbering.id_rows)?);
            sides.push((side, input, Periods::new(&input.fixes, &numbering, schedule), numbering));
        }

        let all_rows: usize = self.inputs.iter().map(|input| input.fixes.rows()).sum();
        let run = Run { sweep, order: &ByNumber, progress: self.workers.progress };
        let earliest =
            |sides: &[(_, _, Periods, _)]| sides.iter().flat_map(|s| s.2.earliest()).min();
        while let Some(earliest) = earliest(&sides) {
            timeline.wait(&run, Some(earliest), Time::MAX)?;
            let end = schedule.end_of(earliest);
            for (side, Input { fixes, .. }, periods, numbering) in &mut sides {
                let taken = periods.take(fixes, end, |report: &Report| {
                    let number = numbering.numbers[report.fix.row as usize];
                    timeline.take(sweep, *side, number, report, end);
                });
                run.progress.add(taken)?;
            }
            timeline.answer(&run, earliest, end)?;
            // Traffic comes and goes, so the rows so far say little until there are many.
            let rows = sweep.rows(&timeline.answers) as f64;
            let expected = rows * all_rows as f64 / run.progress.rows() as f64;
            if rows > most_rows() / 50.0 && expected > 3.0 * most_rows() {
                check_size(expected)?;
            }
        }
        timeline.wait(&run, None, Time::MAX)?;
        timeline.check(sweep)?;
        Ok((sweep.tabulate(&timeline.answers), Names(names)))
    }
}
