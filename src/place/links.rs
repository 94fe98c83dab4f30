//! Joins the items of a tree that are within reach of each other into sets.
//!
//! Two nodes are walked together. Those that are wholly within reach join without a look at their
//! items, and those already in one set are passed over. So a crowd on one spot costs no more than
//! its size.

use crate::mask::for_each_bit;
use crate::parallel;
use crate::space::tree::{Bounds, Node, Tree};

/// For each of the tree's items, the least row in its set.
pub fn least_rows(tree: &Tree, limit: f64) -> Vec<u32> {
    let mut parents = Vec::from_iter(0..tree.items.len() as u32);
    let mut whole = vec![false; tree.boxes.len()];
    let root = &tree.root;
    Sets { tree, limit, parents: &mut parents, whole: &mut whole, under: root.clone() }
        .within(root);

    let mut least = Vec::from_iter(tree.items.iter().map(|item| item.row));
    // A parent comes before its children, so one pass finds every root.
    for index in 0..parents.len() {
        let root = parents[parents[index] as usize] as usize;
        (parents[index], least[root]) = (root as u32, least[root].min(least[index]));
    }
    parents.iter_mut().for_each(|root| *root = least[*root as usize]);
    parents
}

/// The sets of the items under one node.
struct Sets<'a> {
    tree: &'a Tree<'a>,
    limit: f64,
    under: Node,
    parents: &'a mut [u32],
    /// By node, whether its items are known to be in one set.
    whole: &'a mut [bool],
}

impl Sets<'_> {
    fn within(&mut self, node: &Node) {
        let (tree, limit, bounds) = (self.tree, self.limit, &self.tree.boxes[node.number]);
        if bounds.farthest(bounds) <= limit {
            return self.join_all(node);
        }
        let Some([left, right]) = node.children() else {
            for index in node.items.clone() {
                self.join_near(index, node.items.start..index);
            }
            let first = self.root(node.items.start);
            self.whole[0] = node.items.clone().all(|index| self.root(index) == first);
            return;
        };
        let parents = self.parents.split_at_mut(left.items.len());
        let whole = self.whole[1..].split_at_mut(right.number - left.number);
        let run = |node: &Node, parents, whole| {
            Sets { tree, limit, under: node.clone(), parents, whole }.within(node);
        };
        parallel::both(
            node.items.len(),
            || run(&left, parents.0, whole.0),
            || run(&right, parents.1, whole.1),
        );
        self.between(&left, &right);
        self.whole[0] = self.are_one(&left, &right);
    }

    fn between(&mut self, a: &Node, b: &Node) {
        let (own, other) = (&self.tree.boxes[a.number], &self.tree.boxes[b.number]);
        if own.nearest(other) > self.limit || self.are_one(a, b) {
            return;
        }
        if own.farthest(other) <= self.limit {
            self.join_all(a);
            self.join_all(b);
            return self.join(a.items.start, b.items.start);
        }
        let a_is_wider = own.farthest(own) >= other.farthest(other);
        match (a.children(), b.children()) {
            (Some(children), others) if a_is_wider || others.is_none() => {
                children.iter().for_each(|child| self.between(child, b));
            }
            (_, Some(children)) => children.iter().for_each(|child| self.between(a, child)),
            _ => {
                for index in a.items.clone() {
                    if Bounds::of(self.tree.items[index].spot).nearest(other) <= self.limit {
                        self.join_near(index, b.items.clone());
                    }
                }
            }
        }
    }

    fn join_near(&mut self, index: usize, others: std::ops::Range<usize>) {
        let items = &self.tree.items;
        let is_near = |other: &usize| items[index].spot.apart(items[*other].spot) <= self.limit;
        // As bits first, since whether each is near is as good as random.
        let first = others.start;
        let near = others.fold(0, |bits, at| bits | u64::from(is_near(&at)) << (at - first));
        for_each_bit(near, |bit| self.join(index, first + bit));
    }

    fn join_all(&mut self, node: &Node) {
        if std::mem::replace(&mut self.whole[node.number - self.under.number], true) {
            return;
        }
        match node.children() {
            Some([left, right]) => {
                self.join_all(&left);
                self.join_all(&right);
                self.join(left.items.start, right.items.start);
            }
            None => node.items.clone().for_each(|index| self.join(node.items.start, index)),
        }
    }

    fn are_one(&mut self, a: &Node, b: &Node) -> bool {
        [a, b].iter().all(|node| self.whole[node.number - self.under.number])
            && self.root(a.items.start) == self.root(b.items.start)
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b) - self.under.items.start] = a.min(b) as u32;
    }

    fn root(&mut self, mut index: usize) -> usize {
        let first = self.under.items.start;
        while self.parents[index - first] as usize != index {
            let grandparent = self.parents[self.parents[index - first] as usize - first];
            (self.parents[index - first], index) = (grandparent, grandparent as usize);
        }
        index
    }
}
