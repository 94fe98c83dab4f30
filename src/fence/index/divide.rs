//! Divides one cell into a grid: which runs touch each new cell, and which fences hold it whole.

use super::drawing::Drawing;
use super::grid::Grid;
use super::{Boundary, Index, Run, SEVERAL, Word};
use crate::fence::shape::Pieces;

pub struct Division {
    /// For each cell, the fences that hold all of it.
    pub words: Vec<Word>,
    /// Runs with their cells, in that order.
    pub runs: Vec<(u32, Run)>,
    /// What all that will take in the index.
    pub bytes: usize,
}

/// Buffers that one division after another reuses.
pub struct Divider<'a> {
    all: &'a Pieces,
    /// By cell. They are zero between pieces.
    marks: Vec<u8>,
    /// By row, whether the parity flips past its last cell.
    row_flips: Vec<bool>,
}

impl<'a> Divider<'a> {
    pub fn new(all: &'a Pieces) -> Self {
        Self { all, marks: Vec::new(), row_flips: Vec::new() }
    }

    /// None, with `index` as it was, if that takes more than `budget`.
    pub fn divide(
        &mut self,
        index: &mut Index,
        grid: Grid,
        inside: Word,
        runs: &[Run],
        budget: usize,
    ) -> Option<Division> {
        const RUN_BYTES: usize = size_of::<Run>() + size_of::<Boundary>();
        let cells = 1 << (grid.bits[0] + grid.bits[1]);
        let (mut words, mut found, known_sets) =
            (vec![inside; cells], Vec::new(), index.sets.len());
        self.marks.clear();
        self.marks.resize(cells, 0);
        self.row_flips.clear();
        self.row_flips.resize(1 << grid.bits[1], false);
        let (mut bytes, mut scanned) = (0, 0);
        for runs in runs.chunk_by(|a, b| a.piece == b.piece) {
            let (piece, first) = (&self.all.pieces[runs[0].piece as usize], found.len());
            let mut drawing = Drawing {
                grid,
                lattice: index.lattice,
                space: index.space,
                vertices: &self.all.vertices,
                marks: &mut self.marks,
                row_flips: &mut self.row_flips,
                runs: &mut found,
                window: [grid.size(), [-1; 2]],
                visits: 0,
            };
            let fits = runs.iter().all(|run| drawing.draw(run, piece.radius, budget / RUN_BYTES));
            if fits {
                // Cells that had the same fences get the same set again.
                let (mut last, mut joined) = (None, foldhash::HashMap::default());
                scanned += drawing.fill(first, runs, piece.radius.is_none(), |cell| {
                    let before = words[cell];
                    if before > 0 && last.is_none_or(|(known, _)| known != before) {
                        let set = joined.entry(before).or_insert_with(|| {
                            index.sets.push((piece.fence, before));
                            SEVERAL | (index.sets.len() as Word - 1)
                        });
                        last = Some((before, *set));
                    }
                    words[cell] =
                        last.filter(|_| before > 0).map_or(piece.fence + 1, |pair| pair.1);
                });
            }
            bytes = 4 * cells + RUN_BYTES * found.len() + size_of_val(&index.sets[known_sets..]);
            // The second bounds the time, where fences overlap heavily.
            if !fits || bytes > budget || scanned > 2 * budget {
                index.sets.truncate(known_sets);
                return None;
            }
        }
        found.sort_by_key(|&(cell, _)| cell);
        Some(Division { words, runs: found, bytes })
    }
}
