//! Chooses how finely to divide each cell, within a budget of memory.

use super::divide::{Divider, Division};
use super::grid::Grid;
use super::lattice::Lattice;
use super::{BOUNDARY, Boundary, Index, NODE, Node, Run, Word};
use crate::fence::edge::Extent;
use crate::fence::shape::Pieces;
use crate::parallel;
use crate::space::{Point, Space};

/// The index takes at most so many bytes, for each vertex, for each piece, and besides.
const BYTES_PER_VERTEX: usize = 200;
const BYTES_PER_PIECE: usize = 1000;
const SPARE_BYTES: usize = 1 << 20;
/// This also keeps every number within a word.
const MOST_BYTES: usize = 1 << 31;

/// A cell is not divided if testing it costs no more than this many edges.
const LEAF_COST: usize = 16;

/// With fewer vertices, one thread is done before another would wake.
const LEAST_FOR_BANDS: usize = 8000;

impl Index {
    /// There must be pieces.
    pub fn new(all: &Pieces, space: Space) -> Self {
        let threads = if all.vertices.len() < LEAST_FOR_BANDS { 1 } else { parallel::threads() };
        // Twice as many bands as threads, since they differ in work.
        let bands = if threads == 1 { 1 } else { (2 * threads).min(16) };
        Self::in_bands(all, space, bands.ilog2() as u8)
    }

    pub(super) fn in_bands(all: &Pieces, space: Space, band_bits: u8) -> Self {
        let mut lines = Vec::with_capacity(all.lines.len());
        for (piece, number) in all.pieces.iter().zip(0..) {
            for line in &all.lines[piece.lines.clone()] {
                let extent = Extent::of(&all.vertices[line.clone()]);
                let (first_vertex, edges) = (line.start as u32, line.len() as u32 - 1);
                let (ends_beyond, is_odd) = Default::default();
                let run = Run { piece: number, first_vertex, edges, ends_beyond, is_odd };
                lines.push((run, extent.grown(space, piece.radius.unwrap_or(0.0))));
            }
        }
        let extent = lines.iter().map(|&(_, extent)| extent).reduce(Extent::with);
        let extent = on_map(extent.unwrap_or(Extent::of(&[Point::default()])), space);
        let mut index = Self::empty(space, Lattice::around(extent));

        let weight = all.vertices.len() + 8 * all.pieces.len();
        let cells = (2 * weight).max((64 * weight).min(1 << 16)).min(1 << 22);
        let Point { x: width, y: height } = extent.high - extent.low;
        let wider = ((width / height).log2() / 2.0).clamp(-4.0, 4.0).round() as i32;
        let bits = [wider, -wider].map(|more| ((cells.ilog2() as i32 + 1) / 2 + more).max(0) as u8);
        let budget = BYTES_PER_VERTEX * all.vertices.len() + BYTES_PER_PIECE * all.pieces.len();
        let (budget, root) = ((budget + SPARE_BYTES).min(MOST_BYTES), Grid::whole(bits));
        index.fill_bands(all, &lines, root, band_bits.min(bits[1]), budget);
        index
    }

    pub(super) fn empty(space: Space, lattice: Lattice) -> Self {
        let (root, nodes, cells, sets, boundaries, runs) = Default::default();
        Self { space, lattice, root, nodes, cells, sets, boundaries, runs }
    }

    /// Makes the root of the one cell of `whole`. There are no others yet.
    pub(super) fn fill(
        &mut self,
        all: &Pieces,
        whole: Grid,
        bits: [u8; 2],
        runs: &[Run],
        budget: usize,
    ) {
        self.root = match self.divide(&mut Divider::new(all), whole, bits, 0, runs, budget) {
            Some(node) => node,
            None => {
                let word = if runs.is_empty() { 0 } else { self.boundary(0, runs) };
                self.cells.push(word);
                Node::default()
            }
        };
    }

    /// Makes a node of the one cell of `whole`, with `bits` or as many as `budget` allows. What it
    /// leaves of that goes to its cells, by how much they cost to test.
    fn divide(
        &mut self,
        divider: &mut Divider,
        whole: Grid,
        mut bits: [u8; 2],
        inside: Word,
        runs: &[Run],
        budget: usize,
    ) -> Option<Node> {
        let (grid, Division { mut words, runs, bytes }) = loop {
            let grid = whole.divided(bits)?;
            match divider.divide(self, grid, inside, runs, budget) {
                Some(division) => break (grid, division),
                None => bits = grid.bits.map(|bits| bits.saturating_sub(1)),
            }
        };
        let own = || runs.chunk_by(|a, b| a.0 == b.0);
        let cost = |runs: &[(u32, Run)]| runs.iter().map(|(_, run)| run.edges as usize + 2).sum();
        let costs: usize = own().map(cost).filter(|&cost: &usize| cost > LEAF_COST).sum();
        let mut bare = Vec::new();
        for runs in own() {
            let (cell, cost): (_, usize) = (runs[0].0 as usize, cost(runs));
            bare.clear();
            bare.extend(runs.iter().map(|&(_, run)| run));
            let node = (cost > LEAF_COST).then(|| {
                let share = (budget - bytes) as f64 * cost as f64 / costs as f64;
                let bits = [(cost.ilog2() as u8 / 2).clamp(2, 8); 2];
                // Its runs are counted in `bytes`, and give their room to the node's.
                let budget = share as usize + size_of_val(&bare[..]);
                self.divide(divider, grid.only(cell), bits, words[cell], &bare, budget)
            });
            words[cell] = match node.flatten() {
                Some(node) => {
                    self.nodes.push(node);
                    NODE | (self.nodes.len() as Word - 1)
                }
                None => self.boundary(words[cell], &bare),
            };
        }
        let node = Node { first: self.cells.len() as u32, shifts: grid.shifts, bits: grid.bits };
        self.cells.extend(words);
        Some(node)
    }

    fn boundary(&mut self, inside: Word, runs: &[Run]) -> Word {
        let first_run = self.runs.len() as u32;
        self.boundaries.push(Boundary { inside, first_run, runs: runs.len() as u32 });
        self.runs.extend(runs);
        BOUNDARY | (self.boundaries.len() as Word - 1)
    }
}

/// Copies of a shape reach past the map, where no point is.
fn on_map(Extent { low, high }: Extent, space: Space) -> Extent {
    let clamp = |Point { x, y }| match space {
        Space::Sphere => Point { x: x.clamp(-180.0, 180.0), y: y.clamp(-90.0, 90.0) },
        Space::Plane { .. } => Point { x, y },
    };
    Extent { low: clamp(low), high: clamp(high) }
}
