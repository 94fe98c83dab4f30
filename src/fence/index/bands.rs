//! Builds an index on several threads: each makes one of its own for a band of the root's rows.

use super::grid::Grid;
use super::{BOUNDARY, Boundary, Index, NODE, Node, Run, SEVERAL, Word};
use crate::fence::edge::Extent;
use crate::fence::shape::Pieces;
use crate::parallel;

impl Index {
    /// Fills an empty index with `lines`. A band is chosen by the highest `band_bits` of a row.
    pub(super) fn fill_bands(
        &mut self,
        all: &Pieces,
        lines: &[(Run, Extent)],
        root: Grid,
        band_bits: u8,
        budget: usize,
    ) {
        let grid = Grid::whole([0, band_bits]);
        let mut bands = vec![Vec::new(); 1 << band_bits];
        for &(run, Extent { low, high }) in lines {
            let ends = [low - self.lattice.slack, high + self.lattice.slack];
            let [first, last] = ends.map(|end| grid.place(self.lattice.site(end))[1] as usize);
            bands[first..=last].iter_mut().for_each(|band| band.push(run));
        }
        // The root's cells are paid for first, since a band that cannot afford them gets them too.
        let root_cells = 1 << (root.bits[0] + root.bits[1]);
        let cell_bytes = (size_of::<Word>() * root_cells) >> band_bits;
        let spare = budget.saturating_sub(2 * size_of::<Word>() * root_cells) as f64;
        let weight =
            |runs: &Vec<Run>| runs.iter().map(|run| f64::from(run.edges) + 5.0).sum::<f64>();
        let all_weight: f64 = bands.iter().map(weight).sum();
        let parts = parallel::tasks(bands.iter().enumerate(), |(band, runs)| {
            let (mut part, bits) =
                (Self::empty(self.space, self.lattice), [root.bits[0], root.bits[1] - band_bits]);
            let budget = cell_bytes + (spare * weight(runs) / all_weight) as usize;
            part.fill(all, grid.only(band), bits, runs, budget);
            part
        });

        self.root = Node { first: 0, shifts: root.shifts, bits: root.bits };
        let lower_cells: usize = parts.iter().map(|part| part.root.first as usize).sum();
        self.cells.reserve_exact(root_cells + lower_cells);
        self.cells.resize(root_cells, 0);
        self.runs.reserve_exact(parts.iter().map(|part| part.runs.len()).sum());
        let rows = root.size()[1] >> band_bits;
        for (part, band) in parts.into_iter().zip(0..) {
            self.adopt(part, root, band * rows..(band + 1) * rows);
        }
    }

    /// Takes in the index of some `rows` of the root. Its own root may be coarser.
    fn adopt(&mut self, part: Index, root: Grid, rows: std::ops::Range<i32>) {
        let [cells, sets, nodes, boundaries, runs] = [
            self.cells.len(),
            self.sets.len(),
            self.nodes.len(),
            self.boundaries.len(),
            self.runs.len(),
        ]
        .map(|count| count as u32);
        let renumbered = |word: Word| {
            word + match word & BOUNDARY {
                SEVERAL => sets,
                NODE => nodes,
                BOUNDARY => boundaries,
                _ => 0,
            }
        };
        for row in rows {
            for column in 0..root.size()[0] {
                let word = part.cells[part.root.cell(root.corner_of([column, row]))];
                self.cells[root.cell([column, row])] = renumbered(word);
            }
        }
        // A node's cells come after those of the nodes under it.
        self.cells.extend(part.cells[..part.root.first as usize].iter().copied().map(renumbered));
        self.sets.extend(part.sets.into_iter().map(|(fence, rest)| (fence, renumbered(rest))));
        self.nodes
            .extend(part.nodes.into_iter().map(|node| Node { first: node.first + cells, ..node }));
        self.boundaries.extend(part.boundaries.into_iter().map(|own| Boundary {
            inside: renumbered(own.inside),
            first_run: own.first_run + runs,
            ..own
        }));
        self.runs.extend(part.runs);
    }
}
