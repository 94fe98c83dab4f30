//! A map from plain lines. They join where they share a vertex, and where one ends on another.

use foldhash::{HashMap, HashSet};

use super::profile::class;
use super::{Access, Map, Profile};
use crate::error::{Error, Result};
use crate::road::nearby::Index;
use crate::space::{Point, Space};

/// An end this near another line was meant to be on it: a loose one, and one that lines share.
const TOUCHING_METRES: [f64; 2] = [0.5, 0.02];

pub struct Lines {
    map: Map,
    space: Space,
    profile: Profile,
    numbers: HashMap<[u64; 2], u32>,
    /// Whether the lines have OpenStreetMap's classes. If not, each is a road for all.
    has_classes: bool,
}

impl Lines {
    pub fn into_map(mut self) -> Map {
        pair_directions(&mut self.map);
        join_ends(self.map, self.space)
    }

    pub fn new<'a>(
        space: Space,
        profile: Profile,
        highways: impl Iterator<Item = &'a str>,
    ) -> Self {
        let votes: i64 = highways.map(|own| if class(own).is_some() { 1 } else { -1 }).sum();
        Self {
            map: Map::default(),
            space,
            profile,
            numbers: HashMap::default(),
            has_classes: votes > 0,
        }
    }

    /// False if it is no road for the profile.
    pub fn add<'a>(
        &mut self,
        points: &[Point],
        tag: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<bool> {
        if let Some(Point { x, y }) = points.iter().find(|&&point| !self.space.holds(point)) {
            return Err(Error::Input(format!(
                "a line has the point ({x}, {y}), which is on no map: correct it, or set wkid"
            )));
        }
        let tag =
            |key: &str| if key == "highway" && !self.has_classes { Some("road") } else { tag(key) };
        let Some(rules) = self.profile.rules(tag) else { return Ok(false) };
        let mut nodes = std::mem::take(&mut self.map.nodes);
        let numbered = points.iter().map(|&point| {
            // Adding zero makes both zeros one.
            *self.numbers.entry([point.x + 0.0, point.y + 0.0].map(f64::to_bits)).or_insert_with(
                || {
                    nodes.push(point);
                    nodes.len() as u32 - 1
                },
            )
        });
        let added = self.map.add_way(numbered, rules);
        self.map.nodes = nodes;
        added
    }
}

/// A street that has a line for each direction is one road, and not two that compete.
fn pair_directions(map: &mut Map) {
    let nodes = |way: usize| &map.vertices[map.vertices_of(way)];
    let all = HashSet::from_iter((0..map.ways.len()).map(nodes));
    let has_twin = |way: usize| {
        let back = Vec::from_iter(nodes(way).iter().rev().copied());
        back != nodes(way) && all.contains(&back[..])
    };
    for way in Vec::from_iter((0..map.ways.len()).filter(|&way| has_twin(way))) {
        if let [along, against] = &mut map.ways[way].rules.access
            && along == against
        {
            *against = Access::Barred;
        }
    }
}

/// Makes each end that touches another line a vertex of that line.
fn join_ends(mut map: Map, space: Space) -> Map {
    let (index, uses) = (Index::new(&map, space), map.uses());
    // Each is a node, the way that it touches, the squared gap, and the segment and how far along.
    let mut touches = Vec::new();
    for own in (0..map.ways.len()).map(|way| map.vertices_of(way)) {
        for node in [own.start, own.end - 1].map(|end| map.vertices[end]) {
            let metres = TOUCHING_METRES[usize::from(uses[node as usize] > 1)];
            index.visit(&map, map.nodes[node as usize], metres, |foot| {
                let way = map.ways.partition_point(|way| way.end as usize <= foot.vertex);
                let has_it = map.vertices[foot.vertex..=foot.vertex + 1].contains(&node);
                let gap = if has_it { -1.0 } else { foot.offset.square() };
                touches.push((node, way, gap, foot.vertex, foot.share));
            });
        }
    }
    touches.sort_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
    touches.dedup_by_key(|own| (own.0, own.1));
    let new = touches.into_iter().filter(|own| own.2 >= 0.0);
    let mut inserts = Vec::from_iter(new.map(|(node, _, _, vertex, share)| (vertex, share, node)));
    inserts.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    let (old, mut inserts) = (std::mem::take(&mut map.vertices), inserts.into_iter().peekable());
    let mut start = 0;
    for way in &mut map.ways {
        for (vertex, &node) in old.iter().enumerate().take(way.end as usize).skip(start) {
            map.vertices.push(node);
            while let Some((.., node)) = inserts.next_if(|insert| insert.0 == vertex) {
                map.vertices.push(node);
            }
        }
        start = std::mem::replace(&mut way.end, map.vertices.len() as u32) as usize;
    }
    map
}
