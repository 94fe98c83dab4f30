//! `in_fence` and `fence_join`: each fix on its own.

use std::borrow::Borrow;
use std::sync::Arc;

use prefetch_index::prefetch_index;
use serde::Deserialize;

use super::marks::{BLOCK, Marks};
use super::{FenceSet, Hits};
use crate::parallel;
use crate::track::{
    Column, Equipment, Fix, FixSlice, Label, Operator, Table, Tabulate, Time, Units, each, equip,
};

#[derive(Clone, Debug, Deserialize)]
pub struct LocateOptions {
    /// Whether to tell which fences hold a fix, and not only if any does.
    joins: bool,
}

pub struct Locate {
    fences: Arc<FenceSet>,
    pub joins: bool,
}

/// What is found for some rows of a frame.
#[derive(Default)]
pub struct Located {
    /// Unless it joins, one for each row.
    within: Vec<bool>,
    /// If it joins, one of each for each match.
    rows: Vec<u32>,
    fences: Vec<u32>,
}

impl Locate {
    pub fn new(options: &LocateOptions, units: Units) -> Self {
        Self { fences: Arc::new(FenceSet::new(units.space)), joins: options.joins }
    }

    /// For consecutive rows, which need be in no order and of no one track.
    pub fn find(&self, fixes: FixSlice, is_valid: Option<impl Fn(usize) -> bool>) -> Located {
        let (mut located, first_row) = (Located::default(), fixes.get(0).row as u32);
        let mut found = [0; BLOCK];
        let (mut rows, mut fences, mut more) = ([0; BLOCK], [0; BLOCK], Vec::new());
        located.within.reserve(if self.joins { 0 } else { fixes.count });
        if self.joins {
            located.rows.reserve(fixes.count);
            located.fences.reserve(fixes.count);
        }
        for start in (0..fixes.count).step_by(BLOCK) {
            let count = BLOCK.min(fixes.count - start);
            let is_left_out = |at: usize| is_valid.as_ref().is_some_and(|valid| !valid(start + at));
            let points = [fixes.xs, fixes.ys].map(|axis| {
                (start + BLOCK..start + 2 * BLOCK)
                    .step_by(8)
                    .for_each(|ahead| prefetch_index(axis, ahead));
                &axis[start..][..count]
            });
            let row = |at: usize| first_row + (start + at) as u32;
            self.fences.locate(points, !self.joins, &mut found, |at, hits| {
                if !is_left_out(at) {
                    more.extend(hits[1..].iter().map(|&fence| (row(at), fence)));
                }
            });
            if is_valid.is_some() {
                (0..count).filter(|&at| is_left_out(at)).for_each(|at| found[at] = 0);
            }
            if !self.joins {
                located.within.extend(found[..count].iter().map(|&word| word > 0));
                continue;
            }
            let mut matches = 0;
            found[count..].fill(0);
            Marks::of(&found, |word| word > 0).for_each(|at| {
                (rows[matches % BLOCK], fences[matches % BLOCK]) = (row(at), found[at] - 1);
                matches += 1;
            });
            located.add(&rows[..matches], &fences[..matches], &more);
            more.clear();
        }
        located
    }

    /// The columns, and if it joins, the input's row for each of theirs.
    pub fn finish_rows(&self, parts: &[Located]) -> (Column, Option<Vec<i64>>) {
        if !self.joins {
            return (
                Column::Flags(parallel::concat(parts, |part| &part.within, |flag| flag)),
                None,
            );
        }
        let fences = Column::Fences(parallel::concat(parts, |part| &part.fences, |fence| fence));
        (fences, Some(parallel::concat(parts, |part| &part.rows, i64::from)))
    }

    pub fn column_name(&self) -> &'static str {
        if self.joins { "FENCE_ID" } else { "FENCE_WITHIN" }
    }
}

impl Located {
    /// Takes each row's first fence, and in the same order, the rows and fences of further matches.
    fn add(&mut self, mut rows: &[u32], mut fences: &[u32], more: &[(u32, u32)]) {
        for further in more.chunk_by(|a, b| a.0 == b.0) {
            let count = rows.iter().take_while(|&&row| row <= further[0].0).count();
            self.rows.extend(rows[..count].iter().chain(further.iter().map(|(row, _)| row)));
            self.fences
                .extend(fences[..count].iter().chain(further.iter().map(|(_, fence)| fence)));
            (rows, fences) = (&rows[count..], &fences[count..]);
        }
        self.rows.extend(rows);
        self.fences.extend(fences);
    }
}

/// As a link of a chain.
impl Operator for Locate {
    type Extra = ();
    type State = ();
    type Output = Label<Option<Hits>>;

    fn equip(&mut self, equipment: &[Equipment]) {
        equip(&mut self.fences, equipment);
    }

    fn push(&self, _: &mut (), fix: Fix, emit: &mut impl FnMut(Self::Output)) {
        emit(Label { row: fix.row, value: Some(self.fences.holding(fix.point, fix.time)) });
    }

    fn advance(&self, _: &mut (), _: Time, _: &mut impl FnMut(Self::Output)) {}

    fn finish(&self, _: (), _: &mut impl FnMut(Self::Output)) {}

    fn held_since(&self, _: &()) -> Option<Time> {
        None
    }
}

impl Tabulate for Locate {
    type Record = Option<Hits>;

    fn tabulate(&self, records: &[impl Borrow<Option<Hits>> + Sync]) -> Table {
        let counts = each(records, |hits: &Option<Hits>| hits.iter().flatten().count() as u32);
        let column = if self.joins {
            let fences = records.iter().flat_map(|hits| hits.borrow().iter().flatten().copied());
            Column::Lists(Box::new(Column::Fences(fences.collect())), counts)
        } else {
            let within = Column::Flags(each(&counts, |&count: &u32| count > 0));
            within.only_where(&each(records, |hits: &Option<Hits>| hits.is_some()))
        };
        vec![(self.column_name(), column)]
    }
}
