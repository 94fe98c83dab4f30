//! What is kept of each query's scan. Every way of finding candidates ends here.

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use super::crowd::{Crowd, Span};
use super::nearest::Best;
use super::queries::{Queries, Query};
use crate::mask::for_each_bit;
use crate::space::Spot;

#[derive(Clone, Copy, PartialEq)]
pub enum Ask {
    Count,
    Pairs,
    /// Of objects joined with each other, each pair once.
    PairsOnce,
    /// A query with more candidates than `most_scanned` is left for another way.
    Nearest {
        k: usize,
        most_scanned: usize,
    },
}

/// What some queries found.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Part {
    /// Each one's place, and how many it found.
    pub queries: Vec<(u32, u32)>,
    /// Unless only counts are asked for: those, query after query.
    pub objects: Vec<u32>,
    pub metres: Vec<f64>,
    /// Queries that still lack their nearest.
    pub left: Vec<u32>,
}

pub struct Tally<'a> {
    pub ask: Ask,
    pub part: Part,
    /// For finders to reuse.
    pub spans: Vec<Span>,
    queries: &'a Queries<'a>,
    /// An object's place above its index in the crowd, which sorts as plain integers do.
    keys: Vec<u64>,
    best: Best,
}

impl<'a> Tally<'a> {
    pub fn new(ask: Ask, queries: &'a Queries) -> Self {
        let (part, spans, keys, best) = Default::default();
        Self { ask, part, spans, queries, keys, best }
    }

    #[inline(always)]
    pub fn add(&mut self, simd: impl Simd, query: Query, crowd: &Crowd, spans: &[Span]) {
        match self.ask {
            Ask::Count if self.queries.boxes.is_empty() => self.count(simd, query, crowd, spans),
            Ask::Nearest { k, most_scanned } => {
                self.nearest(simd, query, crowd, spans, k, most_scanned)
            }
            _ => self.list(simd, query, crowd, spans),
        }
    }

    #[inline(always)]
    fn count(&mut self, simd: impl Simd, mut query: Query, crowd: &Crowd, spans: &[Span]) {
        let mut count = 0;
        for Span { indices, is_inside } in spans {
            match is_inside {
                true => count += indices.len() as u32,
                false => {
                    crowd.scan(simd, indices.clone(), query.spot, &mut query.limit, |_, bits, _| {
                        count += bits.count_ones();
                    })
                }
            }
        }
        self.part
            .queries
            .push((query.place, count.saturating_sub(self.queries.are_objects.into())));
    }

    #[inline(always)]
    fn list(&mut self, simd: impl Simd, mut query: Query, crowd: &Crowd, spans: &[Span]) {
        let Self { keys, part, queries, .. } = self;
        keys.clear();
        let key = |index: usize| u64::from(crowd.places[index]) << 32 | index as u64;
        for span in spans {
            crowd.scan(
                simd,
                span.indices.clone(),
                query.spot,
                &mut query.limit,
                |first, bits, _| for_each_bit(bits, |bit| keys.push(key(first + bit))),
            );
        }
        match self.ask {
            Ask::PairsOnce => keys.retain(|&key| (key >> 32) as u32 > query.place),
            _ if queries.are_objects => keys.retain(|&key| (key >> 32) as u32 != query.place),
            _ => {}
        }
        let spot = |key: u64| crowd.spot(key as u32 as usize);
        if let Some(&halves) = queries.boxes.get(query.place as usize) {
            let axes = queries.space.compass(query.spot);
            let is_in = |step: Spot| (0..2).all(|at| step.dot(axes[at]).abs() <= halves[at]);
            keys.retain(|&key| is_in(spot(key) - query.spot));
        }
        part.queries.push((query.place, keys.len() as u32));
        if self.ask != Ask::Count {
            sort(keys);
            for &key in keys.iter() {
                part.objects.push((key >> 32) as u32);
                part.metres.push(queries.space.metres(spot(key).apart(query.spot)));
            }
        }
    }

    #[inline(always)]
    fn nearest(
        &mut self,
        simd: impl Simd,
        query: Query,
        crowd: &Crowd,
        spans: &[Span],
        k: usize,
        most_scanned: usize,
    ) {
        if spans.iter().map(|span| span.indices.len()).sum::<usize>() > most_scanned {
            return self.part.left.push(query.place);
        }
        let (best, mut limit) = (&mut self.best, query.limit);
        let itself = self.queries.are_objects.then_some(query.place);
        if k == 1 {
            limit = crowd.least_apart(simd, spans, query.spot, limit);
            if let Some(index) = crowd.only_one(simd, spans, query.spot, limit, itself) {
                self.part.queries.push((query.place, 1));
                self.part.objects.push(crowd.places[index]);
                let apart = crowd.spot(index).apart(query.spot);
                return self.part.metres.push(self.queries.space.metres(apart));
            }
        }
        best.begin(k, itself);
        for span in spans {
            crowd.scan(simd, span.indices.clone(), query.spot, &mut limit, |first, bits, limit| {
                for_each_bit(bits, |bit| {
                    let apart = crowd.spot(first + bit).apart(query.spot);
                    best.offer(apart, crowd.places[first + bit], limit);
                });
            });
        }
        match best.is_full() || query.limit >= self.queries.own_limit(query.place) {
            true => best.write(query.place, self.queries.space, &mut self.part),
            false => self.part.left.push(query.place),
        }
    }
}

/// A few are put in their places by counting the lesser ones, which takes no branch on their order.
#[inline(always)]
fn sort(keys: &mut [u64]) {
    const FEW: usize = 16;
    if keys.len() > FEW {
        return keys.sort_unstable();
    }
    let (mut places, mut given) = ([i32::MAX; FEW], [0; FEW]);
    for (at, &key) in keys.iter().enumerate() {
        (places[at % FEW], given[at % FEW]) = ((key >> 32) as i32 ^ i32::MIN, key);
    }
    for (&place, &key) in places.iter().zip(&given).take(keys.len()) {
        keys[places.iter().map(|&other| u32::from(other < place)).sum::<u32>() as usize] = key;
    }
}
