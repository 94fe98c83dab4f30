//! The join between clusters, and within those that overlap.
//!
//! To shed load, the members near a cluster's centre, its nucleus, are taken to be on it. They are
//! then a group with no extent, which is in or out of a range as a whole.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::Cluster;
use crate::counting::order_by;
use crate::join::crowd::{Crowd, Span};
use crate::join::finder::Finder;
use crate::join::grid::Grid;
use crate::join::queries::{Queries, Query};
use crate::join::tally::{Ask, Tally};
use crate::parallel;
use crate::space::Spot;
use crate::space::tree::Bounds;

/// A larger group of queries is cut up, so that threads can share it.
const MOST_QUERIES: usize = 128;

/// For this many queries it pays to sort their candidates once, rather than each one's matches.
const LEAST_TO_SORT: usize = 8;

/// One side's members of a cluster: those in its nucleus, or the rest.
struct Group {
    members: Range<usize>,
    /// The circle finds the groups near it, and the box, which measures better, judges them.
    center: Spot,
    radius: f64,
    bounds: Bounds,
}

pub struct ClusterJoin {
    crowd: Crowd,
    groups: Vec<Group>,
    /// Of the centres of `groups`.
    grid: Grid,
    widest: f64,
    queries: Vec<Query>,
    query_groups: Vec<Group>,
}

/// Returns the spots as shedding leaves them, their order, and the groups in that order.
fn group(
    clusters: &[Cluster],
    homes: &[u32],
    spots: &[Spot],
    nucleus: f64,
    most: usize,
) -> (Option<Vec<Spot>>, Vec<u32>, Vec<Group>) {
    let center = |at: usize| clusters[homes[at] as usize].motion.spot;
    let is_shed = |at: usize| nucleus > 0.0 && spots[at].apart(center(at)) <= nucleus * nucleus;
    let shed = (nucleus > 0.0).then(|| {
        parallel::collect(spots.len(), |at| if is_shed(at) { center(at) } else { spots[at] })
    });
    let keys = parallel::collect(spots.len(), |at| 2 * homes[at] + u32::from(is_shed(at)));
    let (starts, order) = order_by(&keys, 2 * clusters.len());
    let ranges = Vec::from_iter(starts.windows(2).flat_map(|pair| {
        let end = pair[1] as usize;
        (pair[0] as usize..end)
            .step_by(most)
            .map(move |start| start..end.min(start.saturating_add(most)))
    }));
    let spots = shed.as_deref().unwrap_or(spots);
    let groups = parallel::collect(ranges.len(), |number| {
        let members = ranges[number].clone();
        let own = order[members.clone()].iter().map(|&place| spots[place as usize]);
        let center = center(order[members.start] as usize);
        let radius = own.clone().fold(0.0, |most: f64, spot| most.max(spot.apart(center))).sqrt();
        Group { members, center, radius, bounds: Bounds::around(own) }
    });
    (shed, order, groups)
}

impl Group {
    /// Whether all of its members are in range of all of the other's, or none is. None if unsure.
    #[inline(always)]
    fn judge(&self, other: &Group, [least, most]: [f64; 2]) -> Option<bool> {
        if self.bounds.farthest(&other.bounds) <= least {
            return Some(true);
        }
        (self.bounds.nearest(&other.bounds) > most).then_some(false)
    }
}

impl ClusterJoin {
    pub fn new(
        clusters: &[Cluster],
        homes: [&[u32]; 2],
        objects: &[Spot],
        all: &Queries,
        nucleus: f64,
    ) -> Self {
        let ((shed, order, groups), (shed_queries, query_order, query_groups)) = parallel::both(
            objects.len(),
            || group(clusters, homes[0], objects, nucleus, usize::MAX),
            || group(clusters, homes[1], all.spots, nucleus, MOST_QUERIES),
        );
        let all = Queries { spots: shed_queries.as_deref().unwrap_or(all.spots), ..*all };
        let widest = groups.iter().fold(0.0, |widest: f64, group| widest.max(group.radius));
        let centers = Vec::from_iter(groups.iter().map(|group| group.center));
        Self {
            crowd: Crowd::new(shed.as_deref().unwrap_or(objects), order, all.is_flat()),
            grid: Grid::new(&centers, all.usual_chord() + widest, all.is_flat()),
            queries: parallel::collect(query_order.len(), |at| all.get(query_order[at])),
            groups,
            widest,
            query_groups,
        }
    }

    /// Adds the groups that all of `own` has in range to `spans`, and returns those that some may.
    fn between(&self, own: &Group, spans: &mut Vec<Span>) -> Vec<&Group> {
        let limits = self.queries[own.members.clone()].iter().map(|query| query.limit);
        let limits =
            limits.fold([f64::MAX, f64::MIN], |[least, most], own| [least.min(own), most.max(own)]);
        let (mut nearby, mut overlapping) = (Vec::new(), Vec::new());
        self.grid.around(
            own.center,
            own.radius + self.widest + limits[1].max(0.0).sqrt(),
            &mut nearby,
        );
        for index in nearby.into_iter().flat_map(|span| span.indices) {
            let other = &self.groups[self.grid.crowd.places[index] as usize];
            match own.judge(other, limits) {
                Some(true) => spans.push(Span { indices: other.members.clone(), is_inside: true }),
                Some(false) => {}
                None => overlapping.push(other),
            }
        }
        overlapping
    }

    /// Judges each query against the `overlapping` groups, and scans those that leave a doubt.
    #[inline(always)]
    fn within(
        &self,
        simd: impl Simd,
        queries: &[Query],
        overlapping: &[&Group],
        spans: &mut Vec<Span>,
        tally: &mut Tally,
    ) {
        let shared = spans.len();
        for &query in queries {
            let alone = Group {
                members: 0..0,
                center: query.spot,
                radius: 0.0,
                bounds: Bounds::of(query.spot),
            };
            spans.truncate(shared);
            for other in overlapping {
                let known = alone.judge(other, [query.limit; 2]);
                if known != Some(false) {
                    spans.push(Span { indices: other.members.clone(), is_inside: known.is_some() });
                }
            }
            tally.add(simd, query, &self.crowd, spans);
        }
    }

    fn sorted(&self, indices: impl Iterator<Item = usize>) -> Crowd {
        let mut own =
            Vec::from_iter(indices.map(|index| (self.crowd.places[index], self.crowd.spot(index))));
        own.sort_by_key(|&(place, _)| place);
        let (places, spots): (Vec<_>, Vec<_>) = own.into_iter().unzip();
        let mut crowd =
            Crowd::new(&spots, Vec::from_iter(0..spots.len() as u32), self.crowd.is_flat());
        crowd.places = places;
        crowd
    }
}

impl Finder for ClusterJoin {
    fn units(&self) -> usize {
        self.query_groups.len()
    }

    fn search(&self, unit: usize, tally: &mut Tally) {
        let (own, mut spans) = (&self.query_groups[unit], std::mem::take(&mut tally.spans));
        spans.clear();
        let (overlapping, queries) =
            (self.between(own, &mut spans), &self.queries[own.members.clone()]);
        if matches!(tally.ask, Ask::Pairs | Ask::PairsOnce) && queries.len() >= LEAST_TO_SORT {
            let ranges = spans
                .iter()
                .map(|span| &span.indices)
                .chain(overlapping.iter().map(|own| &own.members));
            let crowd = self.sorted(ranges.cloned().flatten());
            let all = [Span { indices: 0..crowd.places.len(), is_inside: false }];
            dispatch!(Level::new(), simd => for &query in queries {
                tally.add(simd, query, &crowd, &all);
            });
        } else {
            dispatch!(Level::new(), simd => self.within(simd, queries, &overlapping, &mut spans, tally));
        }
        tally.spans = spans;
    }
}
