//! The segments near a point, from a packed R-tree.

use std::cell::RefCell;

use static_aabb2d_index::{StaticAABB2DIndex, StaticAABB2DIndexBuilder};

use super::map::Map;
use crate::space::{Chart, Point, Space};

thread_local! {
    static STACK: RefCell<Vec<usize>> = RefCell::default();
}

/// Where a segment comes nearest to a point.
#[derive(Clone, Copy)]
pub struct Foot {
    /// The one that the segment starts at.
    pub vertex: usize,
    pub share: f64,
    /// In metres from the point.
    pub offset: Point,
}

impl Foot {
    /// The segment's ends are in metres from the point.
    #[inline(always)]
    pub fn on(vertex: usize, from: Point, to: Point) -> Self {
        let share = (-from.dot(to - from) / ((to - from).square() + 1e-30)).clamp(0.0, 1.0);
        Self { vertex, share, offset: from + (to - from) * share }
    }
}

pub struct Index {
    tree: StaticAABB2DIndex<f32>,
    vertices: Vec<u32>,
    space: Space,
    /// Boxes are counted from here, which keeps them whole across the antimeridian.
    origin: Point,
}

impl Index {
    pub fn new(map: &Map, space: Space) -> Self {
        let origin = if map.ways.is_empty() { Point::default() } else { map.point(0) };
        let starts = (0..map.ways.len()).map(|way| map.vertices_of(way));
        let vertices = Vec::from_iter(starts.flat_map(|own| own.start as u32..own.end as u32 - 1));
        let mut builder = StaticAABB2DIndexBuilder::new_with_node_size(vertices.len(), 8);
        for &vertex in &vertices {
            let [a, b] = [0, 1].map(|step| map.point(vertex as usize + step));
            let [a, b] = [a, b].map(|point| space.beside(origin, point) - origin);
            let [west, south, east, north] = outwards(a, b);
            builder.add(west, south, east, north);
        }
        Self { tree: builder.build().expect("every box is finite"), vertices, space, origin }
    }

    /// Visits each segment that is within `metres` of `point`.
    #[inline]
    pub fn visit(&self, map: &Map, point: Point, metres: f64, mut visit: impl FnMut(Foot)) {
        let (chart, scale) = (Chart::around(point, self.space), self.space.scale(point));
        let reach = Point { x: metres / scale.x.abs(), y: metres / scale.y };
        let centre = self.space.beside(self.origin, point) - self.origin;
        let [west, south, east, north] = outwards(centre - reach, centre + reach);
        let own = chart.place(point);
        let mut visit = |item: usize| {
            let vertex = self.vertices[item] as usize;
            let place = |vertex| chart.place(map.point(vertex)) - own;
            let foot = Foot::on(vertex, place(vertex), place(vertex + 1));
            if foot.offset.square() <= metres * metres {
                visit(foot);
            }
        };
        STACK.with_borrow_mut(|stack| {
            self.tree.visit_query_with_stack(west, south, east, north, &mut visit, stack)
        });
    }
}

/// The box of two corners, rounded so that it still holds them.
fn outwards(a: Point, b: Point) -> [f32; 4] {
    let short = |value: f64| value.clamp(-1e30, 1e30) as f32;
    let (low, high) =
        (|a: f64, b| short(a.min(b)).next_down(), |a: f64, b| short(a.max(b)).next_up());
    [low(a.x, b.x), low(a.y, b.y), high(a.x, b.x), high(a.y, b.y)]
}
