//! The frame driver: all rows at once, in any order, with as little sorting as that order allows.
//!
//! | rows | way | module |
//! |---|---|---|
//! | each track's lie together | scan them where they are | `grouped` |
//! | tracks interleave, each in time order | one pass, with a state for each track | `sweep` |
//! | anything else | collect and sort each track | `gather` |
//!
//! A track that turns out not to be in order is done again by `gather`, alone.

mod found;
mod gather;
mod grouped;
mod scatter;
mod shard;
mod sort;
mod sweep;
#[cfg(test)]
mod tests;

use arrow_array::RecordBatch;

use self::found::Found;
use self::scatter::Scatter;
use self::shard::Shard;
use super::{Driver, Workers};
use crate::columns::{CHUNK_ROWS, Chunk, Fixes, InvalidRows, Layout, Output, pieces, to_output};
use crate::error::{Error, Result};
use crate::track::{Label, Operator, Stored, Table, Tabulate};

pub struct FrameDriver<'a> {
    fixes: Fixes,
    layout: &'a Layout,
    workers: Workers<'a>,
}

pub struct Outcome {
    pub columns: Output,
    /// For each row of a summary, an input row that holds its id. Labels match the input's rows.
    pub id_rows: Option<Vec<i64>>,
    pub invalid: InvalidRows,
}

impl<'a> FrameDriver<'a> {
    /// The columns of each batch are the id's, if any, then time, x and y.
    pub fn new(batches: &[RecordBatch], layout: &'a Layout, workers: Workers<'a>) -> Result<Self> {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        if rows > Fixes::MOST_ROWS {
            return Err(Error::Input(format!(
                "{rows} rows are more than the {} that one call takes: split them by track",
                Fixes::MOST_ROWS
            )));
        }
        let mut end = 0;
        let numbered = pieces(batches).into_iter().map(|piece| {
            end += piece.num_rows();
            (end - piece.num_rows(), piece)
        });
        let pieces: Vec<_> = numbered.collect();
        let chunks = workers.map(&pieces, |(first_row, batch)| {
            workers.progress.check()?;
            Chunk::new(batch, *first_row, layout)
        })?;
        Ok(Self { fixes: Fixes::new(chunks), layout, workers })
    }

    pub fn invalid(&self) -> InvalidRows {
        InvalidRows::count(self.fixes.chunks())
    }

    /// Runs `operator` on every track, and returns what `keep` makes of its output.
    fn run<Op: Operator, Kept: Send>(
        &self,
        operator: &Op,
        keep: impl Fn(Op::Output) -> Option<Kept> + Sync,
    ) -> Result<Vec<Found<Kept>>> {
        let Self { fixes, workers, .. } = self;
        let pass = Pass { operator, keep, fixes, workers };
        match grouped::track_starts(fixes, workers) {
            Some(starts) => pass.scan_groups(&starts),
            None => workers.map(&Shard::split(fixes, workers.count()), |shard| pass.sweep(shard)),
        }
    }

    fn outcome(&self, table: Table, id_rows: Option<Vec<i64>>) -> Result<Outcome> {
        let columns = to_output(table, self.layout)?;
        Ok(Outcome { columns, id_rows, invalid: self.invalid() })
    }
}

impl Driver for FrameDriver<'_> {
    type Outcome = Result<Outcome>;

    fn summarise<Op, Record: Stored>(self, operator: Op) -> Self::Outcome
    where
        Op: Operator<Output = Record> + Tabulate<Record = Record>,
    {
        let found = self.run(&operator, Some)?;
        let (id_rows, records) = Found::by_track(&found, &self.fixes);
        self.outcome(operator.tabulate(&records), Some(id_rows))
    }

    fn label<Op, Record: Stored + Default>(self, operator: Op) -> Self::Outcome
    where
        Op: Operator<Output = Label<Record>> + Tabulate<Record = Record>,
    {
        let mut records = vec![Record::default(); self.fixes.rows()];
        let places = Scatter::new(&mut records);
        self.run(&operator, |label| {
            // SAFETY: an operator labels only its own track's rows, and one thread runs a track.
            unsafe { places.put(label.row as usize, label.value) };
            None::<()>
        })?;
        self.outcome(operator.tabulate(&records), None)
    }
}

/// One operator on its way over one frame.
struct Pass<'a, Op, Keep> {
    operator: &'a Op,
    keep: Keep,
    fixes: &'a Fixes,
    workers: &'a Workers<'a>,
}

impl<Op: Operator, Kept, Keep: Fn(Op::Output) -> Option<Kept>> Pass<'_, Op, Keep> {
    #[inline(always)]
    fn emit_to(&self, records: &mut Vec<Kept>) -> impl FnMut(Op::Output) {
        |output| {
            if let Some(record) = (self.keep)(output) {
                records.push(record);
            }
        }
    }
}
