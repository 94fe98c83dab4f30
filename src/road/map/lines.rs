//! A map from plain lines. They join where they share a vertex, and where one ends on another.

use foldhash::HashMap;

use super::profile::class;
use super::{Map, Profile};
use crate::error::{Error, Result};
use crate::road::nearby::Index;
use crate::space::{Point, Space};

/// A loose end this near another line was meant to be on it.
const TOUCHING_METRES: f64 = 0.5;

pub struct Lines {
    pub map: Map,
    space: Space,
    profile: Profile,
    numbers: HashMap<[u64; 2], u32>,
}

impl Lines {
    pub fn new(space: Space, profile: Profile) -> Self {
        Self { map: Map::default(), space, profile, numbers: HashMap::default() }
    }

    /// False if it is no road for the profile. A line of no known class is a road for all.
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
        let highway = tag("highway").filter(|own| class(own).is_some()).unwrap_or("road");
        let tag = |key: &str| if key == "highway" { Some(highway) } else { tag(key) };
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

/// Makes each end that touches another line a vertex of that line.
pub fn join_loose_ends(mut map: Map, space: Space) -> Map {
    let mut uses = vec![0u8; map.nodes.len()];
    map.vertices
        .iter()
        .for_each(|&node| uses[node as usize] = uses[node as usize].saturating_add(1));
    let ways = (0..map.ways.len()).map(|way| map.vertices_of(way));
    let ends = ways.flat_map(|own| [own.start, own.end - 1].map(|end| (end, own.clone())));
    let loose = Vec::from_iter(ends.filter(|(end, _)| uses[map.vertices[*end] as usize] == 1));
    if loose.is_empty() {
        return map;
    }

    // Each is the vertex to put it after, how far along that segment, and the node.
    let (index, mut inserts) = (Index::new(&map, space), Vec::new());
    for (end, own) in loose {
        let mut nearest: Option<(f64, usize, f64)> = None;
        index.visit(&map, map.point(end), TOUCHING_METRES, |foot| {
            let square = foot.offset.square();
            if !own.contains(&foot.vertex) && nearest.is_none_or(|best| square < best.0) {
                nearest = Some((square, foot.vertex, foot.share));
            }
        });
        inserts.extend(nearest.map(|(_, vertex, share)| (vertex, share, map.vertices[end])));
    }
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
