//! A map as a graph. An edge is a way from one junction to the next, and has a lane each way.

use std::ops::Range;

use foldhash::HashSet;

use super::map::{Access, Map, Restriction};
use super::nearby::Index;
use crate::parallel;
use crate::space::{Point, Ruler, Space, bearing};

/// Brisk roads are faster than this share of all, by length.
const BRISK_SHARE: f64 = 0.8;

/// An edge in one direction. Those that leave a junction have consecutive numbers.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    /// The node that it leads to.
    pub to: u32,
    /// The lane back.
    pub twin: u32,
    pub way: u32,
    /// The vertices that it starts and ends at.
    pub ends: [u32; 2],
    pub metres: f32,
    pub speed: f32,
    /// At its start and its end, in 256ths of a turn.
    pub headings: [u8; 2],
    pub access: Access,
    has_bans: bool,
}

pub struct Network {
    pub map: Map,
    pub space: Space,
    pub index: Index,
    pub lanes: Vec<Lane>,
    /// For each node, its first lane.
    exits: Vec<u32>,
    /// For each vertex, the metres from the start of its way, and the lane onwards.
    mileposts: Vec<f64>,
    lanes_onwards: Vec<u32>,
    bans: HashSet<(u32, u32)>,
    /// In m/s.
    pub brisk_speed: f32,
    pub top_speed: f32,
}

impl Default for Network {
    fn default() -> Self {
        Self::new(Map::default(), Space::Sphere)
    }
}

impl Network {
    pub fn new(map: Map, space: Space) -> Self {
        let (index, (mileposts, (lanes, exits, lanes_onwards))) = parallel::both(
            map.vertices.len(),
            || Index::new(&map, space),
            || {
                let mileposts = measure(&map, space);
                let graph = connect(&map, space, &mileposts);
                (mileposts, graph)
            },
        );
        let top_speed = lanes.iter().map(|lane| lane.speed).fold(0.0, f32::max);
        let (brisk_speed, bans) = (brisk_speed(&lanes), HashSet::default());
        let mut network = Self {
            map,
            space,
            index,
            lanes,
            exits,
            mileposts,
            lanes_onwards,
            bans,
            brisk_speed,
            top_speed,
        };
        network.map.restrictions.clone().into_iter().for_each(|own| network.restrict(own));
        network
    }

    fn restrict(&mut self, Restriction { from, via, to, is_only }: Restriction) {
        for back in self.exits(via) {
            if self.lane(back).way != from {
                continue;
            }
            let arrival = self.lane(back).twin;
            for exit in self.exits(via) {
                // From a way to itself means turning round, unless it is all that is allowed.
                let is_named = self.lane(exit).way == to && (is_only || from != to || exit == back);
                if is_named != is_only {
                    self.bans.insert((arrival, exit));
                    self.lanes[arrival as usize].has_bans = true;
                }
            }
        }
    }

    pub fn has_lane(&self, number: u32) -> bool {
        (number as usize) < self.lanes.len()
    }

    #[inline(always)]
    pub fn lane(&self, number: u32) -> &Lane {
        &self.lanes[number as usize]
    }

    #[inline(always)]
    pub fn exits(&self, node: u32) -> Range<u32> {
        self.exits[node as usize]..self.exits[node as usize + 1]
    }

    #[inline(always)]
    pub fn bans(&self, from: u32, to: u32) -> bool {
        self.lane(from).has_bans && self.bans.contains(&(from, to))
    }

    /// How sharp a turn is. To the left is negative.
    #[inline(always)]
    pub fn right_angles(&self, from: u32, to: u32) -> f64 {
        f64::from(self.lane(to).headings[0].wrapping_sub(self.lane(from).headings[1]) as i8) / 64.0
    }

    /// Exact, where the lane's own is rounded.
    #[inline]
    pub fn length(&self, lane: u32) -> f64 {
        self.along(lane, self.lane(lane).ends[1] as usize)
    }

    /// The metres from a lane's start to one of its vertices.
    #[inline(always)]
    pub fn along(&self, lane: u32, vertex: usize) -> f64 {
        (self.mileposts[vertex] - self.mileposts[self.lane(lane).ends[0] as usize]).abs()
    }

    /// The lane that runs from a vertex to the next of its way.
    #[inline(always)]
    pub fn lane_from(&self, vertex: usize) -> u32 {
        self.lanes_onwards[vertex]
    }

    /// The part of a lane between two distances along it: each vertex, with its own distance.
    pub fn trace(&self, lane: u32, part: Range<f64>, mut visit: impl FnMut(Point, f64)) {
        let [start, end] = self.lane(lane).ends.map(|vertex| vertex as usize);
        let vertex = |step: usize| if start < end { start + step } else { start - step };
        let along = |step: usize| self.along(lane, vertex(step));
        let between = |step: usize, metres: f64| {
            let (from, to) = (self.map.point(vertex(step - 1)), self.map.point(vertex(step)));
            let share = (metres - along(step - 1)) / (along(step) - along(step - 1));
            match share < 1.0 {
                true => from + (self.space.beside(from, to) - from) * share.max(0.0),
                false => to,
            }
        };
        let (steps, mut step, mut beyond) = (start.abs_diff(end), 1, start.abs_diff(end));
        while step < beyond {
            let middle = step.midpoint(beyond);
            if along(middle) <= part.start { step = middle + 1 } else { beyond = middle }
        }
        visit(between(step, part.start), part.start);
        while step < steps && along(step) < part.end {
            visit(self.map.point(vertex(step)), along(step));
            step += 1;
        }
        visit(between(step, part.end), part.end);
    }

    pub fn has_vertex_at(&self, lane: u32, along: f64) -> bool {
        let mut vertices = 0;
        self.trace(lane, along - 1e-6..along + 1e-6, |_, _| vertices += 1);
        vertices > 2
    }

    pub fn point_at(&self, lane: u32, along: f64) -> Point {
        let mut point = Point::NOWHERE;
        self.trace(lane, along..along, |own, _| point = own);
        point
    }
}

fn measure(map: &Map, space: Space) -> Vec<f64> {
    let (mut mileposts, mut ruler) = (vec![0.0; map.vertices.len()], Ruler::default());
    for vertex in (0..map.ways.len()).flat_map(|way| map.vertices_of(way).skip(1)) {
        let step = ruler.step(space, map.point(vertex - 1), map.point(vertex));
        mileposts[vertex] = mileposts[vertex - 1] + step.length();
    }
    mileposts
}

/// The lanes, each node's first, and the one onwards from each vertex.
fn connect(map: &Map, space: Space, mileposts: &[f64]) -> (Vec<Lane>, Vec<u32>, Vec<u32>) {
    let uses = map.uses();
    let node = |vertex: usize| map.vertices[vertex] as usize;
    let edges = || {
        (0..map.ways.len()).flat_map(|way| {
            let (Range { mut start, end }, uses) = (map.vertices_of(way), &uses);
            let ends = (start + 1..end).filter(move |&own| own + 1 == end || uses[node(own)] > 1);
            ends.map(move |own| (way, [std::mem::replace(&mut start, own), own]))
        })
    };
    // Counted two places on and filled one place on, they end up as each node's first.
    let mut exits = vec![0u32; map.nodes.len() + 2];
    edges().flat_map(|(_, ends)| ends).for_each(|end| exits[node(end) + 2] += 1);
    (1..exits.len()).for_each(|node| exits[node] += exits[node - 1]);

    let blank = Lane {
        to: 0,
        twin: 0,
        way: 0,
        ends: [0; 2],
        metres: 0.0,
        speed: 0.0,
        headings: [0; 2],
        access: Access::Open,
        has_bans: false,
    };
    let mut lanes = vec![blank; exits[exits.len() - 1] as usize];
    let (mut onwards, mut ruler) = (vec![0; map.vertices.len()], Ruler::default());
    for (way, [start, end]) in edges() {
        let [forth, back] = [start, end].map(|own| {
            exits[node(own) + 1] += 1;
            exits[node(own) + 1] - 1
        });
        let [out, home] = [start, end - 1].map(|own| {
            let step = ruler.step(space, map.point(own), map.point(own + 1));
            (bearing(step) * (256.0 / 360.0)) as u8
        });
        let rules = map.ways[way].rules;
        let metres = (mileposts[end] - mileposts[start]) as f32;
        let lane = |from: usize, to: usize, twin, headings, access| Lane {
            to: node(to) as u32,
            twin,
            way: way as u32,
            ends: [from as u32, to as u32],
            metres,
            speed: rules.speed,
            headings,
            access,
            has_bans: false,
        };
        lanes[forth as usize] = lane(start, end, back, [out, home], rules.access[0]);
        lanes[back as usize] = lane(end, start, forth, [home ^ 128, out ^ 128], rules.access[1]);
        onwards[start..end].fill(forth);
    }
    (lanes, exits, onwards)
}

fn brisk_speed(lanes: &[Lane]) -> f32 {
    let mut metres_by_speed = [0.0; 256];
    for lane in lanes {
        metres_by_speed[(2.0 * lane.speed).ceil() as u8 as usize] += f64::from(lane.metres);
    }
    let mut left = BRISK_SHARE * metres_by_speed.iter().sum::<f64>();
    let slower = metres_by_speed.iter().take_while(|&&metres| {
        left -= metres;
        left > 0.0
    });
    slower.count() as f32 / 2.0
}
