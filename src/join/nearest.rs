//! The nearest objects. A join within a guessed range finds them for most queries. The rest try a
//! wider range, and then a tree, which no density can slow.

use fearless_simd::{Level, dispatch};

use super::crowd::{Crowd, Span};
use super::finder::run;
use super::grid::Grid;
use super::queries::Queries;
use super::tally::{Ask, Part, Tally};
use crate::parallel;
use crate::space::tree::{Bounds, Item, Node, Tree};
use crate::space::{Space, Spot};

/// For fewer queries, scanning all objects costs less than a tree.
const LEAST_FOR_TREE: usize = 100;

/// The nearest so far. Of two as near, the one with the lesser id comes first.
#[derive(Default)]
pub struct Best {
    k: usize,
    itself: Option<u32>,
    found: Vec<(f64, u32)>,
}

impl Best {
    #[inline(always)]
    pub fn begin(&mut self, k: usize, itself: Option<u32>) {
        (self.k, self.itself) = (k, itself);
        self.found.clear();
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.found.len() == self.k
    }

    #[inline(always)]
    fn would_take(&self, candidate: (f64, u32)) -> bool {
        !self.is_full() || candidate < self.found[self.k - 1]
    }

    /// Lowers `limit` to what can still matter.
    #[inline(always)]
    pub fn offer(&mut self, apart: f64, place: u32, limit: &mut f64) {
        if Some(place) != self.itself && self.would_take((apart, place)) {
            if !self.is_full() {
                self.found.push((apart, place));
            }
            let mut at = self.found.len() - 1;
            while at > 0 && (apart, place) < self.found[at - 1] {
                self.found[at] = self.found[at - 1];
                at -= 1;
            }
            self.found[at] = (apart, place);
            *limit = if self.is_full() { self.found[self.k - 1].0 } else { *limit };
        }
    }

    #[inline(always)]
    pub fn write(&self, query: u32, space: Space, part: &mut Part) {
        part.queries.push((query, self.found.len() as u32));
        for &(apart, place) in &self.found {
            part.objects.push(place);
            part.metres.push(space.metres(apart));
        }
    }
}

pub fn ask(k: usize) -> Ask {
    Ask::Nearest { k, most_scanned: k.saturating_mul(32).saturating_add(2048) }
}

/// A limit within which most queries would have found all that they did.
pub fn guess(parts: &[Part], space: Space) -> f64 {
    let step = parts.iter().map(|part| part.queries.len()).sum::<usize>() / 256 + 1;
    let mut farthest = Vec::new();
    for part in parts {
        let ends = part.queries.iter().scan(0, |end, &(_, count)| {
            *end += count as usize;
            Some((count > 0).then(|| part.metres[*end - 1]))
        });
        farthest.extend(ends.step_by(step).flatten());
    }
    farthest.sort_unstable_by(f64::total_cmp);
    farthest.get(farthest.len() * 4 / 5).map_or(f64::INFINITY, |&metres| space.limit(1.5 * metres))
}

/// From a few queries, when no earlier tick tells.
pub fn first_guess(objects: &[Spot], queries: &Queries, k: usize) -> f64 {
    let few = (0..queries.spots.len() as u32).step_by(queries.spots.len() / 12 + 1);
    guess(&scan_all(objects, queries, k, &Vec::from_iter(few)), queries.space)
}

/// Answers the queries that `parts` have left.
pub fn finish(
    parts: &mut Vec<Part>,
    objects: &[Spot],
    grid: Option<&Grid>,
    queries: &Queries,
    k: usize,
) {
    let take_left =
        |parts: &mut [Part]| Vec::from_iter(parts.iter_mut().flat_map(|own| own.left.drain(..)));
    for (grid, growth) in
        grid.into_iter().flat_map(|grid| [4.0, 25.0, 200.0].map(|own| (grid, own)))
    {
        let (left, wider) = (take_left(parts), Queries { most: growth * queries.most, ..*queries });
        parts.extend(run(&grid.finder(&wider, &left), ask(k), &wider, 1));
    }
    let (left, queries) = (take_left(parts), &Queries { most: f64::INFINITY, ..*queries });
    parts.extend(match left.len() {
        0 => Vec::new(),
        1..LEAST_FOR_TREE => scan_all(objects, queries, k, &left),
        _ => search_tree(objects, queries, k, &left),
    });
}

fn scan_all(objects: &[Spot], queries: &Queries, k: usize, places: &[u32]) -> Vec<Part> {
    let queries = &Queries { most: f64::INFINITY, ..*queries };
    let crowd = Crowd::new(objects, Vec::from_iter(0..objects.len() as u32), queries.is_flat());
    parallel::tasks(places.chunks(4), |places| {
        let mut tally = Tally::new(Ask::Nearest { k, most_scanned: usize::MAX }, queries);
        let all = [Span { indices: 0..objects.len(), is_inside: false }];
        dispatch!(Level::new(), simd => for &place in places {
            tally.add(simd, queries.get(place), &crowd, &all);
        });
        tally.part
    })
}

fn search_tree(objects: &[Spot], queries: &Queries, k: usize, places: &[u32]) -> Vec<Part> {
    let mut items =
        parallel::collect(objects.len(), |at| Item { spot: objects[at], row: at as u32, group: 0 });
    let tree = Tree::new(&mut items);
    let least = tree.least_under(|index| tree.items[index].row);
    parallel::tasks(places.chunks(256), |places| {
        let (mut part, mut best) = (Part::default(), Best::default());
        for query in places.iter().map(|&place| queries.get(place)) {
            best.begin(k, queries.are_objects.then_some(query.place));
            let mut walk =
                Walk { tree: &tree, least: &least, spot: query.spot, limit: query.limit };
            walk.down(&tree.root, &mut best);
            best.write(query.place, queries.space, &mut part);
        }
        part
    })
}

struct Walk<'a> {
    tree: &'a Tree<'a>,
    /// By node, its least place. Without it, a crowd on one spot would all have to be seen.
    least: &'a [u32],
    spot: Spot,
    limit: f64,
}

impl Walk<'_> {
    fn down(&mut self, node: &Node, best: &mut Best) {
        let Some(children) = node.children() else {
            for item in &self.tree.items[node.items.clone()] {
                if item.spot.apart(self.spot) <= self.limit {
                    best.offer(item.spot.apart(self.spot), item.row, &mut self.limit);
                }
            }
            return;
        };
        let own = Bounds::of(self.spot);
        let mut children =
            children.map(|n| ((self.tree.boxes[n.number].nearest(&own), self.least[n.number]), n));
        if children[1].0 < children[0].0 {
            children.swap(0, 1);
        }
        for (hope, child) in children {
            if hope.0 <= self.limit && best.would_take(hope) {
                self.down(&child, best);
            }
        }
    }
}
