//! Cuts the map into strips from south to north, and joins the places that each of them finds.

use std::ops::Range;

const MOST_STRIPS: usize = 16;
const LEAST_ROWS: usize = 1 << 14;

/// Narrower ones would mostly hold their neighbours' points.
const LEAST_REACHES: f64 = 16.0;

/// Two ranges of y.
pub struct Strip {
    own: Range<f64>,
    /// All that decides whether a point in reach of its own is a core.
    needed: Range<f64>,
}

impl Strip {
    /// With about as many of `rows` each, by a `sample` of their y. Points that are farther apart in
    /// y than `reach` are not in reach.
    pub fn split(mut sample: Vec<f64>, rows: usize, reach: f64) -> Vec<Strip> {
        sample.sort_unstable_by(f64::total_cmp);
        let (count, mut cuts) = ((rows / LEAST_ROWS).min(MOST_STRIPS), vec![f64::NEG_INFINITY]);
        let margin = |y: f64| 2.0 * reach * (1.0 + 1e-6) + 1e-12 * (1.0 + y.abs());
        for &y in (1..count).filter_map(|strip| sample.get(sample.len() * strip / count)) {
            cuts.extend((y - cuts[cuts.len() - 1] > LEAST_REACHES * reach).then_some(y));
        }
        cuts.push(f64::INFINITY);
        let strip = |cut: &[f64]| Strip {
            own: cut[0]..cut[1],
            needed: cut[0] - margin(cut[0])..cut[1] + margin(cut[1]),
        };
        cuts.windows(2).map(strip).collect()
    }

    #[inline(always)]
    pub fn owns(&self, y: f64) -> bool {
        self.own.contains(&y)
    }

    #[inline(always)]
    pub fn needs(&self, y: f64) -> bool {
        (self.needed.start <= y) & (y < self.needed.end)
    }
}

/// What is found in one strip, as pairs of rows.
#[derive(Default)]
pub struct Links {
    /// Each core, with the first in its place.
    pub cores: Vec<(u32, u32)>,
    /// Each other point, with the first core of each place in its reach. They lie together.
    pub borders: Vec<(u32, u32)>,
}

const NOISE: i32 = -1;

/// The places of all strips, each a tree whose root is its first core.
pub struct Forest {
    /// By row. That of a border point is a core in its reach.
    parents: Vec<i32>,
    /// Border points with further cores, which may be of another place.
    rivals: Vec<(u32, u32)>,
}

impl Forest {
    pub fn new(rows: usize) -> Self {
        Self { parents: vec![NOISE; rows], rivals: Vec::new() }
    }

    pub fn add(&mut self, Links { cores, borders }: &Links) {
        for &(row, first) in cores {
            let (own, other) = (self.root(row), self.root(first));
            let root = own.min(other) as i32;
            (self.parents[own as usize], self.parents[other as usize]) = (root, root);
        }
        for own in borders.chunk_by(|a, b| a.0 == b.0) {
            self.parents[own[0].0 as usize] = own[0].1 as i32;
            self.rivals.extend(own.iter().filter(|link| link.1 != own[0].1));
        }
    }

    /// By row, the first core of its place.
    pub fn into_firsts(mut self) -> Vec<i32> {
        for (row, rival) in std::mem::take(&mut self.rivals) {
            self.parents[row as usize] = self.root(row).min(self.root(rival)) as i32;
        }
        for row in 0..self.parents.len() {
            if self.parents[row] != NOISE {
                self.parents[row] = self.root(row as u32) as i32;
            }
        }
        self.parents
    }

    #[inline]
    fn root(&mut self, mut row: u32) -> u32 {
        loop {
            let parent = self.parents[row as usize];
            if parent == NOISE || parent == row as i32 {
                return row;
            }
            let grandparent = self.parents[parent as usize];
            (self.parents[row as usize], row) = (grandparent, grandparent as u32);
        }
    }
}
