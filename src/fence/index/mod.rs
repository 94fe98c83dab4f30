//! Cells within cells. Most are wholly inside or outside each fence, and settle a point at once.
//! A cell on a boundary lists the few edges that touch it, and only those are tested.
//!
//! Coordinates become integers once, so that cells nest exactly and a level costs a shift. The
//! integers only choose the edges: tests use the coordinates themselves.

mod build;
mod divide;
mod lattice;
#[cfg(test)]
mod tests;

use self::lattice::{Lattice, Site};
use super::edge::{Ruler, ray_parity};
use super::shape::Pieces;
use crate::space::{Point, Space};

/// What is known of a cell: a tag in the two highest bits, and a number below them.
pub type Word = u32;

/// Below this, a word is a fence's number plus one, or zero for no fence.
pub const SEVERAL: Word = 1 << 30;
const NODE: Word = 2 << 30;
const BOUNDARY: Word = 3 << 30;
const NUMBER: Word = SEVERAL - 1;

/// A grid of cells, which lie row by row from `first`.
#[derive(Clone, Copy, Default)]
struct Node {
    first: u32,
    /// For x and y, how many bits of a site are below its cells, and how many choose one.
    shifts: [u8; 2],
    bits: [u8; 2],
}

impl Node {
    #[inline(always)]
    fn cell(&self, site: Site) -> usize {
        let [column, row] = [0, 1].map(|at| site[at] >> self.shifts[at] & !(-1 << self.bits[at]));
        self.first as usize + (row << self.bits[0] | column) as usize
    }
}

/// Consecutive edges of one piece that touch a cell.
///
/// A point is in an area if a ray from it crosses an odd number of edges. Of the edges that miss
/// the cell, that number changes only where the ray passes the end of a run that lies beyond the
/// cell. So it follows from the runs, which of their ends lie so, and one bit for all the rest.
#[derive(Clone, Copy)]
struct Run {
    piece: u32,
    first_vertex: u32,
    edges: u32,
    ends_beyond: [bool; 2],
    /// On the first run of each piece, that bit.
    is_odd: bool,
}

/// A cell on a boundary: the fences that hold all of it, and its runs.
#[derive(Clone, Copy)]
struct Boundary {
    inside: Word,
    first_run: u32,
    runs: u32,
}

pub struct Index {
    space: Space,
    lattice: Lattice,
    root: Node,
    nodes: Vec<Node>,
    cells: Vec<Word>,
    /// A fence, and the rest of a set that has it. Cells share them.
    sets: Vec<(u32, Word)>,
    boundaries: Vec<Boundary>,
    runs: Vec<Run>,
}

impl Index {
    pub fn bytes(&self) -> usize {
        let Self { nodes, cells, sets, boundaries, runs, .. } = self;
        let grids = size_of_val(&nodes[..]) + size_of_val(&cells[..]) + size_of_val(&sets[..]);
        grids + size_of_val(&boundaries[..]) + size_of_val(&runs[..])
    }

    /// The word of the finest cell that holds `point`.
    #[inline(always)]
    pub fn word(&self, point: Point) -> Word {
        let site = self.lattice.site(point);
        let mut word = self.cells[self.root.cell(site)];
        while word & BOUNDARY == NODE {
            word = self.cells[self.nodes[(word & NUMBER) as usize].cell(site)];
        }
        word
    }

    /// `word` for many points, a level at a time, so that no branch depends on where they are.
    #[inline(always)]
    pub fn words<const N: usize>(&self, points: [&[f64; N]; 2], words: &mut [Word; N]) {
        let point = |at: usize| Point { x: points[0][at], y: points[1][at] };
        for (at, word) in words.iter_mut().enumerate() {
            *word = self.root.cell(self.lattice.site(point(at))) as Word;
        }
        words.iter_mut().for_each(|word| *word = self.cells[*word as usize]);
        let (mut deeper, mut count) = ([0u16; N], 0);
        for (at, word) in words.iter().enumerate() {
            deeper[count % N] = at as u16;
            count += usize::from(word & BOUNDARY == NODE);
        }
        while count > 0 {
            for index in 0..std::mem::take(&mut count) {
                let at = usize::from(deeper[index]) % N;
                let node = &self.nodes[(words[at] & NUMBER) as usize];
                words[at] = self.cells[node.cell(self.lattice.site(point(at)))];
                deeper[count % N] = at as u16;
                count += usize::from(words[at] & BOUNDARY == NODE);
            }
        }
    }

    /// Tells `hit` of each fence that holds `point`, maybe twice, for as long as it returns true.
    #[inline(always)]
    pub fn visit(&self, all: &Pieces, word: Word, point: Point, mut hit: impl FnMut(u32) -> bool) {
        let (mut inside, mut runs) = (word, &self.runs[..0]);
        if word >= BOUNDARY {
            let cell = self.boundaries[(word & NUMBER) as usize];
            (inside, runs) =
                (cell.inside, &self.runs[cell.first_run as usize..][..cell.runs as usize]);
        }
        while inside > 0 {
            let (fence, rest) = if inside < SEVERAL {
                (inside - 1, 0)
            } else {
                self.sets[(inside & NUMBER) as usize]
            };
            if !hit(fence) {
                return;
            }
            inside = rest;
        }
        let line = |run: &Run| &all.vertices[run.first_vertex as usize..][..=run.edges as usize];
        for runs in runs.chunk_by(|a, b| a.piece == b.piece) {
            let piece = &all.pieces[runs[0].piece as usize];
            let holds = match piece.radius {
                None => {
                    let parity = runs.iter().try_fold(runs[0].is_odd, |is_odd, run| {
                        let (line, [first, last]) = (line(run), run.ends_beyond);
                        let ends = (first & (line[0].y > point.y))
                            ^ (last & (line[line.len() - 1].y > point.y));
                        Some(is_odd ^ ends ^ ray_parity(line, point)?)
                    });
                    parity.unwrap_or(true)
                }
                Some(radius) => {
                    let ruler = Ruler::new(self.space, point);
                    let mut edges = runs.iter().flat_map(|run| line(run).windows(2));
                    edges.any(|edge| ruler.reaches([edge[0], edge[1]], radius))
                }
            };
            if holds && !hit(piece.fence) {
                return;
            }
        }
    }
}
