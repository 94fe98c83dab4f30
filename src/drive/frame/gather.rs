//! Interleaved tracks whose fixes must be collected: a counting sort by track, in rounds.
//!
//! Reading scattered rows costs three cache misses each, so every round reads forwards, and
//! scatters what it reads. Each round takes a share of the tracks, which bounds the memory.

use prefetch_index::prefetch_index;

use super::shard::{Picker, Shard};
use super::sort::Sorter;
use super::{Found, Pass};
use crate::columns::Selection;
use crate::error::Result;
use crate::track::{Fix, Operator};

const ROUNDS: usize = 6;

/// How many rows ahead to fetch.
const LOOK_AHEAD: usize = 24;

/// Rows between reports of progress.
const REPORT_ROWS: usize = 1 << 15;

impl<Op, Kept, Keep> Pass<'_, Op, Keep>
where
    Op: Operator,
    Keep: Fn(Op::Output) -> Option<Kept>,
{
    /// Runs the tracks of a shard that are `wanted`.
    pub fn gather(
        &self,
        shard: &Shard,
        mut picker: Picker,
        wanted: impl Fn(u32) -> bool,
    ) -> Result<Found<Kept>> {
        let share = shard.rows / ROUNDS;
        let mut rounds: [Vec<(u32, u32)>; ROUNDS] =
            std::array::from_fn(|_| Vec::with_capacity(share + share / 4));
        // A feed often lists its tracks in the same order, so neighbours share their cache lines.
        let shift = (shard.tracks / (8 * ROUNDS)).clamp(1, 64).ilog2();
        let mut tracks = 0;
        for (chunk, indices) in self.fixes.blocks(0..self.fixes.rows(), Selection::ROWS) {
            let picks = picker.pick(chunk, indices);
            for (index, &track) in picks.indices.iter().zip(picks.tracks) {
                if wanted(track) {
                    let (group, within) = (track >> shift, track & ((1 << shift) - 1));
                    let number = (group / ROUNDS as u32) << shift | within;
                    rounds[group as usize % ROUNDS].push((chunk.rows.start as u32 + index, number));
                }
            }
            tracks = picks.track_count.div_ceil(ROUNDS << shift) << shift;
            self.workers.progress.check()?;
        }
        drop(picker);

        let (mut found, mut sorter) = (Found::new(), Sorter::default());
        let (mut fixes, mut ends) = (Vec::new(), Vec::new());
        for picks in rounds {
            self.collect(&picks, tracks, &mut fixes, &mut ends)?;
            let (mut start, mut reported) = (0, 0);
            for &end in &ends {
                self.sort_and_run(&fixes[start..end as usize], &mut sorter, &mut found)?;
                start = end as usize;
                if start - reported >= REPORT_ROWS / Op::EFFORT {
                    self.workers.progress.add(start - std::mem::replace(&mut reported, start))?;
                }
            }
            self.workers.progress.add(picks.len() - reported)?;
        }
        Ok(found)
    }

    /// Puts the fixes of `picks`, each a row and its track, into `fixes` track after track, and
    /// where each track ends into `ends`. Tracks too short to matter are left out.
    fn collect(
        &self,
        picks: &[(u32, u32)],
        tracks: usize,
        fixes: &mut Vec<Fix>,
        ends: &mut Vec<u32>,
    ) -> Result<()> {
        const NOWHERE: u32 = u32::MAX;
        ends.clear();
        ends.resize(tracks, 0);
        picks.iter().for_each(|&(_, track)| ends[track as usize] += 1);
        // Each count becomes its track's start, and moves on to its end as fixes are placed.
        let mut total = 0;
        for place in ends.iter_mut() {
            let count = std::mem::replace(place, NOWHERE);
            if count as usize >= Op::LEAST_FIXES {
                (*place, total) = (total, total + count);
            }
        }
        if fixes.len() < total as usize {
            *fixes = Vec::new();
            fixes.resize(total as usize + total as usize / 16, Fix::default());
        }

        let (mut rest, places, fixes) = (picks, &mut ends[..], &mut fixes[..]);
        for chunk in self.fixes.chunks() {
            let count = rest.partition_point(|&(row, _)| (row as usize) < chunk.rows.end);
            let (own, source) = (&rest[..count], chunk.fixes(0..chunk.rows.len()));
            for (at, &(row, track)) in own.iter().enumerate() {
                let place = places[track as usize];
                if place == NOWHERE {
                    continue;
                }
                if let Some(&(row, track)) = own.get(at + LOOK_AHEAD) {
                    let index = row as usize - chunk.rows.start;
                    prefetch_index(source.times, index);
                    prefetch_index(source.xs, index);
                    prefetch_index(source.ys, index);
                    prefetch_index(&*fixes, places[track as usize] as usize);
                }
                fixes[place as usize] = source.get(row as usize - chunk.rows.start);
                places[track as usize] += 1;
            }
            rest = &rest[count..];
            self.workers.progress.check()?;
        }
        ends.retain(|&end| end != NOWHERE);
        Ok(())
    }
}
