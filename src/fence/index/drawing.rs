//! Draws one piece into a grid: the cells that its edges touch, and those that it holds whole.

use super::Run;
use super::grid::{Grid, Place, both};
use super::lattice::Lattice;
use crate::fence::edge::{Edge, Extent, nearest};
use crate::space::{Point, Space, sin_cos};

/// What one piece does to a cell.
const FLIPS: u8 = 1;
const TOUCHED: u8 = 2;
const INSIDE: u8 = 4;

/// Where many edges lie within one radius, this bounds the time.
const VISITS_PER_RUN: usize = 256;

/// One piece on its way into one grid.
pub struct Drawing<'a> {
    pub grid: Grid,
    pub lattice: Lattice,
    pub space: Space,
    pub vertices: &'a [Point],
    pub marks: &'a mut [u8],
    pub row_flips: &'a mut [bool],
    pub runs: &'a mut Vec<(u32, Run)>,
    /// The first and last places that it reaches.
    pub window: [Place; 2],
    /// How many cells it has looked at for an edge with a radius.
    pub visits: usize,
}

impl Drawing<'_> {
    #[inline(always)]
    fn place(&self, point: Point) -> Place {
        self.grid.place(self.lattice.site(point))
    }

    /// Returns false once there are over `most_runs`.
    pub fn draw(&mut self, run: &Run, radius: Option<f64>, most_runs: usize) -> bool {
        let (first, mut to) =
            (run.first_vertex, self.place(self.vertices[run.first_vertex as usize]));
        let mut is_open = false;
        (first..first + run.edges).all(|vertex| {
            let edge = [self.vertices[vertex as usize], self.vertices[vertex as usize + 1]];
            let from = std::mem::replace(&mut to, self.place(edge[1]));
            let one = Run { first_vertex: vertex, edges: 1, is_odd: false, ..*run };
            match (radius, self.runs.last_mut()) {
                // Most edges end in the cell where they begin.
                (None, Some((_, open))) if is_open && from == to => open.edges += 1,
                (None, _) => is_open = self.draw_side(one, edge, [from, to]),
                // The edge before ends on that point.
                (Some(_), _) if vertex > first && edge[0] == edge[1] => {}
                (Some(radius), _) => self.draw_near(one, edge, radius),
            }
            self.runs.len() <= most_runs && self.visits <= VISITS_PER_RUN * most_runs
        })
    }

    /// Draws an edge of an area. Returns whether the last run is that of the cell where it ends.
    fn draw_side(&mut self, run: Run, edge: Edge, [from, to]: [Place; 2]) -> bool {
        let (low, high) = (from[1].min(to[1]), from[1].max(to[1]));
        let (left, right) = (from[0].min(to[0]), from[0].max(to[0]));
        self.reach([left, low], [right, high]);
        let (rows, mut ends_in_last) = (self.grid.clip(1, low, high), false);
        for step in rows.clone() {
            let row = if from[1] <= to[1] { step } else { rows.start() + rows.end() - step };
            let (mut first, mut last) = (left, right);
            if low < high && left < right {
                let span = self.span(edge, row, Point::default());
                (first, last) = (span[0].max(left), span[1].min(right));
            }
            // It crosses the row's lower side, beyond the cells before `first`.
            if row > low && first >= self.grid.size()[0] {
                self.row_flips[row as usize] ^= true;
            } else if row > low && first > 0 {
                self.marks[self.grid.cell([first - 1, row])] ^= FLIPS;
            }
            let columns = self.grid.clip(0, first, last);
            for step in columns.clone() {
                let column =
                    if from[0] <= to[0] { step } else { columns.start() + columns.end() - step };
                self.touch([column, row], run);
                ends_in_last = [column, row] == to;
            }
        }
        ends_in_last
    }

    /// Draws what is within `metres` of an edge.
    fn draw_near(&mut self, run: Run, edge: Edge, metres: f64) {
        let (extent, radius) = (Extent::of(&edge), self.space.units(metres));
        let margin = extent.margin(self.space, metres) + self.lattice.slack;
        let (low, high) = (self.place(extent.low - margin), self.place(extent.high + margin));
        self.reach(low, high);
        let corner = |drawing: &Self, place| drawing.lattice.point(drawing.grid.corner_of(place));
        let half = (corner(self, [1, 1]) - corner(self, [0, 0])) * 0.5;
        for row in self.grid.clip(1, low[1], high[1]) {
            let y = corner(self, [0, row]).y + half.y;
            // The least and the most that x is scaled by, within reach of this row.
            let [least, most] = [1.0, -1.0].map(|sign| match self.space {
                Space::Sphere => sin_cos((y.abs() + sign * (half.y + radius)).clamp(0.0, 90.0)).1,
                Space::Plane { .. } => 1.0,
            });
            let reach = half + self.lattice.slack;
            let rim = (reach.x * most).hypot(reach.y) + 1e-9 * radius;
            let [first, last] = self.span(edge, row, margin);
            for column in self.grid.clip(0, first, last) {
                self.visits += 1;
                if self.marks[self.grid.cell([column, row])] & INSIDE != 0 {
                    continue;
                }
                let center = corner(self, [column, row]) + half;
                let distance = |x_scale| nearest(edge, center, x_scale).1.sqrt();
                if (distance(most) + rim) * most <= radius * least.abs() {
                    self.marks[self.grid.cell([column, row])] |= INSIDE;
                } else if distance(least) - rim <= radius {
                    self.touch([column, row], run);
                }
            }
        }
    }

    /// The first and last columns that come within `margin` of an edge in a row, or a few more.
    fn span(&self, [a, b]: Edge, row: i32, margin: Point) -> [i32; 2] {
        let slack = self.lattice.slack + Point { x: a.x.abs() + b.x.abs(), y: 0.0 } * 1e-14;
        let side = |row| self.lattice.point(self.grid.corner_of([0, row])).y;
        let sides = [side(row) - margin.y - slack.y, side(row + 1) + margin.y + slack.y];
        let [one, other] = match a.y == b.y {
            true => [a.x, b.x],
            false => sides.map(|y| a.x + (b.x - a.x) * ((y - a.y) / (b.y - a.y)).clamp(0.0, 1.0)),
        };
        let xs = [one.min(other) - margin.x - slack.x, one.max(other) + margin.x + slack.x];
        both(|end| self.place(Point { x: xs[end], y: 0.0 })[0])
    }

    #[inline(always)]
    fn reach(&mut self, low: Place, high: Place) {
        let [first, last] = self.window;
        self.window = [both(|a| first[a].min(low[a])), both(|a| last[a].max(high[a]))];
    }

    /// Leaves the run of that cell last.
    #[inline(always)]
    fn touch(&mut self, place: Place, run: Run) {
        let cell = self.grid.cell(place);
        self.marks[cell] |= TOUCHED;
        // An edge of a few cells leaves the run that it goes on with a little way back.
        let goes_on = |(own, open): &(u32, Run)| {
            *own == cell as u32 && open.first_vertex + open.edges == run.first_vertex
        };
        match self.runs.iter().rev().take(4).position(goes_on) {
            Some(back) => {
                let last = self.runs.len() - 1;
                self.runs.swap(last - back, last);
                self.runs[last].1.edges += 1;
            }
            None => self.runs.push((cell as u32, run)),
        }
    }

    /// Finishes the runs from `first` on, which were drawn from `given`, and tells `inside` of each
    /// cell that the piece holds whole. Returns how many cells it looked at.
    pub fn fill(
        &mut self,
        first: usize,
        given: &[Run],
        is_area: bool,
        mut inside: impl FnMut(usize),
    ) -> usize {
        let size = self.grid.size();
        let [low, high] = self.window;
        let is_within = |axis: usize| low[axis] >= 0 && high[axis] < size[axis];
        let vertex = |run: &Run, step: u32| self.vertices[(run.first_vertex + step) as usize];
        let are_rings = || given.iter().all(|run| vertex(run, 0) == vertex(run, run.edges));
        let is_enclosed = is_within(0) && (is_within(1) || are_rings());
        let [low, high] = if is_enclosed || !is_area { self.window } else { [[0; 2], size] };
        let (columns, rows) =
            (self.grid.clip(0, low[0], high[0]), self.grid.clip(1, low[1], high[1]));
        // An enclosed area's parity outside its window is not drawn, so it must be even.
        let (columns, rows) = match given[0].is_odd {
            true => (self.grid.clip(0, 0, size[0]), self.grid.clip(1, 0, size[1])),
            false => (columns, rows),
        };
        let (start, end) = ((*columns.start() - 1).max(0), *columns.end());
        let cells = |grid: &Grid, row| grid.cell([start, row])..=grid.cell([end, row]);
        if columns.is_empty() {
            return 0;
        }

        if is_area {
            let mut is_odd = given[0].is_odd;
            let mut beyond = Vec::from_iter(given.iter().flat_map(|run| {
                let ends = self.ends(run).into_iter().zip(run.ends_beyond);
                ends.filter(|&(_, is_beyond)| is_beyond).map(|(place, _)| place[1])
            }));
            beyond.sort_unstable();
            for row in rows.clone().rev() {
                while beyond.pop_if(|end| *end >= row).is_some() {
                    is_odd ^= true;
                }
                let mut parity =
                    u8::from(is_odd ^ std::mem::take(&mut self.row_flips[row as usize]));
                // From here on, FLIPS holds the parity itself.
                for mark in self.marks[cells(&self.grid, row)].iter_mut().rev() {
                    parity ^= *mark & FLIPS;
                    *mark = *mark & TOUCHED | parity;
                    *mark |= INSIDE * u8::from(*mark == FLIPS);
                }
            }
        }
        self.finish_runs(first, is_area);
        for row in rows.clone() {
            let cells = cells(&self.grid, row);
            for (mark, cell) in self.marks[cells.clone()].iter_mut().zip(*cells.start()..) {
                if std::mem::take(mark) & INSIDE != 0 {
                    inside(cell);
                }
            }
        }
        rows.count() * columns.count()
    }

    fn finish_runs(&mut self, first: usize, is_area: bool) {
        if !is_area {
            let is_needless = |(cell, _): &mut (u32, Run)| self.marks[*cell as usize] & INSIDE != 0;
            return self.runs.extract_if(first.., is_needless).for_each(drop);
        }
        for index in first..self.runs.len() {
            let (cell, run) = self.runs[index];
            let (column, row) =
                (cell as i32 & (self.grid.size()[0] - 1), cell as i32 >> self.grid.bits[0]);
            let ends = self.ends(&run);
            self.runs[index].1.ends_beyond = ends.map(|end| end[0] > column);
            let [a, b] = ends.map(|end| end[0] > column && end[1] >= row);
            self.marks[cell as usize] ^= u8::from(a ^ b);
        }
        for (cell, run) in &mut self.runs[first..] {
            run.is_odd = self.marks[*cell as usize] & FLIPS != 0;
        }
    }

    #[inline(always)]
    fn ends(&self, run: &Run) -> [Place; 2] {
        both(|end| self.place(self.vertices[(run.first_vertex + end as u32 * run.edges) as usize]))
    }
}
