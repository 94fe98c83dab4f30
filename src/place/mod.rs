//! `places`: DBSCAN (Ester, Kriegel, Sander and Xu, 1996), with no list of neighbours.
//!
//! A point with enough others in reach is a core. Cores in reach of each other make a place. Any
//! other point in reach of a core joins the place whose first core comes first.
//!
//! The map is done in `strips`, so that only one strip's points and tree are in memory at a time.

mod links;
mod strips;

use serde::Deserialize;

use self::strips::{Forest, Links, Strip};
use crate::error::Result;
use crate::parallel;
use crate::space::tree::{Bounds, Item, Node, Tree};
use crate::space::{Point, Space};
use crate::track::{Column, Table, Units};

const MANY_GROUPS: usize = 64;
/// A power of two.
const LOTS: u32 = 4;

#[derive(Clone, Debug, Deserialize)]
pub struct PlaceOptions {
    dist_threshold: f64,
    min_stays: usize,
    /// Gives the row of each place's first core for its id, so that Spark can number all places.
    #[serde(default)]
    by_row: bool,
}

pub struct Places {
    space: Space,
    metres: f64,
    limit: f64,
    min_stays: usize,
    by_row: bool,
}

impl Places {
    pub fn new(options: &PlaceOptions, Units { space, .. }: Units) -> Self {
        let PlaceOptions { dist_threshold, min_stays, by_row } = *options;
        Self {
            space,
            metres: dist_threshold,
            limit: space.limit(dist_threshold),
            min_stays,
            by_row,
        }
    }

    /// `points` visits each valid one of so many `rows`, with its row and its group, of which there
    /// are so many. `done` hears of the progress, in rows.
    pub fn find(
        &self,
        (rows, groups): (usize, usize),
        points: impl Fn(&mut dyn FnMut(Point, u32, u32)),
        done: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<Table> {
        let (mut forest, mut items, mut sample) = (Forest::new(rows), Vec::new(), Vec::new());
        // Many groups are small enough whole, so the parts are lots of groups and not strips.
        let lots = if groups >= MANY_GROUPS { LOTS } else { 1 };
        if lots == 1 {
            let step = rows / 1024 + 1;
            points(&mut |point, row, _| {
                sample.extend((row as usize).is_multiple_of(step).then_some(point.y))
            });
        }
        let strips = Strip::split(sample, rows, self.space.units(self.metres));
        for (strip, lot) in strips.iter().flat_map(|strip| (0..lots).map(move |lot| (strip, lot))) {
            items.clear();
            points(&mut |point, row, group| {
                if strip.needs(point.y) & (group & (lots - 1) == lot) {
                    let group = 2 * group + u32::from(strip.owns(point.y));
                    items.push(Item { spot: self.space.spot(point), row, group });
                }
            });
            items.sort_unstable_by_key(|item| item.group / 2);
            let groups = items.chunk_by_mut(|a, b| a.group / 2 == b.group / 2);
            let found =
                parallel::tasks(groups, |items| done(items.len()).map(|()| self.link(items)));
            for links in found {
                forest.add(&links?);
            }
        }
        Ok(self.tabulate(forest.into_firsts()))
    }

    /// Each item's `group` is odd if its strip owns it, and so knows all that is in its reach.
    fn link(&self, items: &mut [Item]) -> Links {
        let count = if self.min_stays > 1 { self.put_cores_first(items) } else { items.len() };
        let (cores @ [_, ..], others) = items.split_at_mut(count) else { return Links::default() };
        let tree = Tree::new(cores);
        let firsts = links::least_rows(&tree, self.limit);
        let borders = parallel::tasks(others.chunks(1024), |others| {
            let mut borders = Vec::new();
            for &Item { spot, row, .. } in others.iter().filter(|item| item.group % 2 == 1) {
                // Fewer than `min_stays` cores are in reach, so there are few to look at.
                self.search(&tree, &tree.root, &Bounds::of(spot), &mut |node, _| {
                    for at in node.items.clone().take_while(|_| node.children().is_none()) {
                        let is_known = borders.last() == Some(&(row, firsts[at]));
                        if !is_known && spot.apart(tree.items[at].spot) <= self.limit {
                            borders.push((row, firsts[at]));
                        }
                    }
                    true
                });
            }
            borders
        });
        Links {
            cores: tree.items.iter().map(|item| item.row).zip(firsts).collect(),
            borders: borders.concat(),
        }
    }

    /// From each row's first core, which is negative for none.
    fn tabulate(&self, mut ids: Vec<i32>) -> Table {
        if !self.by_row {
            let (mut numbers, mut count) = (vec![0; ids.len()], 0);
            for (row, (number, &first)) in numbers.iter_mut().zip(&ids).enumerate() {
                (*number, count) = (count, count + i32::from(first as usize == row));
            }
            ids.iter_mut().for_each(|id| *id = numbers.get(*id as usize).map_or(-1, |&n| n));
        }
        vec![("PLACE_ID", Column::Indices(ids))]
    }

    /// Returns how many there are.
    fn put_cores_first(&self, items: &mut [Item]) -> usize {
        let (mut is_core, mut count) = (vec![false; items.len()], 0);
        let tree = Tree::new(items);
        self.mark_cores(&tree, &tree.root, &mut is_core);
        for index in (0..items.len()).filter(|&index| is_core[index]) {
            items.swap(count, index);
            count += 1;
        }
        count
    }

    /// The items of a leaf share one walk down the tree.
    fn mark_cores(&self, tree: &Tree, node: &Node, is_core: &mut [bool]) {
        let (bounds, own) = (&tree.boxes[node.number], &tree.items[node.items.clone()]);
        if own.len() >= self.min_stays && bounds.farthest(bounds) <= self.limit {
            return is_core.fill(true);
        }
        if let Some([left, right]) = node.children() {
            let (low, high) = is_core.split_at_mut(left.items.len());
            let mark = |node, is_core| self.mark_cores(tree, node, is_core);
            parallel::both(own.len(), || mark(&left, low), || mark(&right, high));
            return;
        }
        let mut lacking = vec![self.min_stays; own.len()];
        let mut count = |other: &Node, is_inside: bool| {
            let (others, their_box) = (&tree.items[other.items.clone()], &tree.boxes[other.number]);
            for (Item { spot, .. }, lacking) in own.iter().zip(&mut lacking) {
                if is_inside {
                    *lacking = lacking.saturating_sub(others.len());
                } else if *lacking > 0 && Bounds::of(*spot).nearest(their_box) <= self.limit {
                    let near = others.iter().filter(|other| spot.apart(other.spot) <= self.limit);
                    *lacking = lacking.saturating_sub(near.count());
                }
            }
            lacking.iter().any(|&lacking| lacking > 0)
        };
        let mut goes_on = count(node, false);
        self.search(tree, &tree.root, bounds, &mut |other, is_inside| {
            let holds_own = other.items.contains(&node.items.start);
            if goes_on && !holds_own && (is_inside || other.children().is_none()) {
                goes_on = count(other, is_inside);
                return false;
            }
            goes_on
        });
        is_core.iter_mut().zip(lacking).for_each(|(is_core, lacking)| *is_core = lacking == 0);
    }

    /// Visits nodes that may be in reach of `bounds`, with whether all of each surely is. The
    /// visitor says whether to go down into it.
    fn search(
        &self,
        tree: &Tree,
        node: &Node,
        bounds: &Bounds,
        visit: &mut impl FnMut(&Node, bool) -> bool,
    ) {
        let own = &tree.boxes[node.number];
        if own.nearest(bounds) <= self.limit && visit(node, own.farthest(bounds) <= self.limit) {
            node.children()
                .iter()
                .flatten()
                .for_each(|next| self.search(tree, next, bounds, visit));
        }
    }
}
