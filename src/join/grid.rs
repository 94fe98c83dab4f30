//! A flat grid, made afresh each tick by a counting sort.
//!
//! It wraps round on both axes, and so needs no bounds: a stray fix lands in some cell, and fails the
//! scan there. On the sphere it lies on the plane that touches the Earth amid the objects, and is cut
//! into thick slabs, so that places which that plane sees from the side do not pile up.

use super::crowd::{Crowd, Span, order_by};
use super::search::{Finder, Queries};
use super::tally::Tally;
use crate::parallel;
use crate::space::{Space, Spot};

/// Narrow cells cost nothing more to scan, since a row's lie together.
const COLUMNS_PER_ROW: f64 = 2.0;
const ROWS_PER_SLAB: f64 = 16.0;
const SAMPLE: usize = 64;
const UNIT_QUERIES: usize = 32;

pub struct Grid {
    pub crowd: Crowd,
    cells: Cells,
    starts: Vec<u32>,
}

struct Cells {
    /// East, north and up.
    axes: [Spot; 3],
    /// Cells to a unit on each.
    scales: [f64; 3],
    /// Columns and rows, both powers of two.
    size: [i64; 2],
}

impl Cells {
    /// Cells whose rows are `height` high, for the middle half of `spots`.
    fn new(spots: &[Spot], height: f64, is_flat: bool) -> Self {
        let quartiles = |along: Spot| {
            let sample = spots.iter().step_by(spots.len() / SAMPLE + 1);
            let mut values = Vec::from_iter(sample.map(|spot| spot.dot(along)));
            values.sort_unstable_by(f64::total_cmp);
            [1, 2, 3].map(|part| values.get(values.len() * part / 4).copied().unwrap_or(0.0))
        };
        let mut axes = Space::Plane { metres_per_unit: 1.0 }.compass(Spot::default());
        if !is_flat {
            axes = Spot(axes.map(|axis| quartiles(axis)[1])).compass();
        }
        let scales =
            [COLUMNS_PER_ROW, 1.0, 1.0 / ROWS_PER_SLAB].map(|cells| cells / height.max(1e-12));
        let [columns, rows] = [0, 1].map(|axis| {
            let [low, _, high] = quartiles(axes[axis]);
            ((high - low) * scales[axis]).clamp(1.0, 1e9)
        });
        let bits = spots.len().max(64).next_power_of_two().ilog2() as f64;
        let column_bits = ((bits + (columns / rows).log2()) / 2.0).round().clamp(3.0, bits - 3.0);
        Self { axes, scales, size: [column_bits, bits - column_bits].map(|bits| 1 << bits as u32) }
    }

    /// The column, row and slab of a spot that is moved by `shift` along each axis.
    #[inline(always)]
    fn steps(&self, spot: Spot, shift: f64) -> [i64; 3] {
        // The half centres a slab on the ground, and the rest keeps the cast from rounding up.
        let origins = [0.0, 0.0, 1.0];
        [0, 1, 2].map(|at| {
            ((spot.dot(self.axes[at]) - origins[at] + shift) * self.scales[at] + 1e9 + 0.5) as i64
        })
    }

    #[inline(always)]
    fn row_start(&self, row: i64, slab: i64) -> usize {
        let [columns, rows] = self.size;
        ((row.wrapping_add(slab.wrapping_mul(rows * 3 / 8 + 1)) & (rows - 1)) * columns) as usize
    }

    #[inline(always)]
    fn of(&self, spot: Spot) -> u32 {
        let [column, row, slab] = self.steps(spot, 0.0);
        (self.row_start(row, slab) + (column & (self.size[0] - 1)) as usize) as u32
    }

    fn count(&self) -> usize {
        (self.size[0] * self.size[1]) as usize
    }
}

impl Grid {
    pub fn new(spots: &[Spot], height: f64, is_flat: bool) -> Self {
        let cells = Cells::new(spots, height, is_flat);
        let keys = parallel::collect(spots.len(), |index| cells.of(spots[index]));
        let (starts, order) = order_by(&keys, cells.count());
        Self { crowd: Crowd::new(spots, order, is_flat), cells, starts }
    }

    /// Fills `spans` with all that may be within a `chord` of `spot`, each once.
    #[inline(always)]
    pub fn around(&self, spot: Spot, chord: f64, spans: &mut Vec<Span>) {
        let chord =
            chord * (1.0 + 1e-9) + 1e-14 * (spot.0[0].abs() + spot.0[1].abs() + spot.0[2].abs());
        let (mut low, mut high) = (self.cells.steps(spot, -chord), self.cells.steps(spot, chord));
        if self.crowd.is_flat() {
            low[2] = self.cells.steps(spot, 0.0)[2];
            high[2] = low[2];
        }
        let ([columns, rows], [width, height, depth]) = (
            self.cells.size,
            [0, 1, 2].map(|at| high[at].saturating_sub(low[at]).saturating_add(1)),
        );
        let (first, width) = ((low[0] & (columns - 1)) as usize, width.min(columns) as usize);
        let (end, wrapped) = (
            (first + width).min(columns as usize),
            (first + width).saturating_sub(columns as usize),
        );
        spans.clear();
        let mut add_row = |row: usize| {
            let mut add = |from: usize, to: usize| {
                let indices = self.starts[row + from] as usize..self.starts[row + to] as usize;
                spans.push(Span { indices, is_inside: false });
            };
            add(first, end);
            if wrapped > 0 {
                add(0, wrapped);
            }
        };
        if height.saturating_mul(depth) >= rows {
            (0..rows).for_each(|row| add_row(self.cells.row_start(row, 0)));
        } else if depth == 1 {
            (0..height).for_each(|step| add_row(self.cells.row_start(low[1] + step, low[2])));
        } else {
            // Rows of two slabs can be one row of the grid.
            let all = (0..height * depth)
                .map(|at| self.cells.row_start(low[1] + at % height, low[2] + at / height));
            let mut all = smallvec::SmallVec::<[usize; 16]>::from_iter(all);
            all.sort_unstable();
            all.dedup();
            all.into_iter().for_each(add_row);
        }
    }

    /// The queries at `places`, in an order in which neighbours follow each other.
    pub fn finder<'a>(&'a self, queries: &'a Queries, places: &[u32]) -> GridFinder<'a> {
        // Coarser than the cells, if there are few of them.
        let shift = (self.cells.count() / places.len().max(1)).max(1).ilog2();
        let key = |at: usize| self.cells.of(queries.spots[places[at] as usize]) >> shift;
        let (_, order) =
            order_by(&parallel::collect(places.len(), key), self.cells.count() >> shift);
        GridFinder {
            grid: self,
            queries,
            order: order.into_iter().map(|at| places[at as usize]).collect(),
        }
    }
}

pub struct GridFinder<'a> {
    grid: &'a Grid,
    queries: &'a Queries<'a>,
    order: Vec<u32>,
}

impl Finder for GridFinder<'_> {
    fn units(&self) -> usize {
        self.order.len().div_ceil(UNIT_QUERIES)
    }

    fn search(&self, unit: usize, tally: &mut Tally) {
        let own = self.order[unit * UNIT_QUERIES..].iter().take(UNIT_QUERIES);
        // All read at once, since each is far from the last.
        let own = smallvec::SmallVec::<[_; UNIT_QUERIES]>::from_iter(
            own.map(|&place| self.queries.get(place)),
        );
        let mut spans = std::mem::take(&mut tally.spans);
        for query in own {
            self.grid.around(query.spot, query.limit.max(0.0).sqrt(), &mut spans);
            tally.add(query, &self.grid.crowd, &spans);
        }
        tally.spans = spans;
    }
}
