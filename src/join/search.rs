//! One tick's join: which way to find candidates, and how much to shed.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::finder::Task;
use super::grid::Grid;
use super::movers::Ticking;
use super::nearest;
use super::queries::{Cast, Queries};
use super::scuba::{ClusterOptions, Clustering, Scuba};
use super::tally::{Ask, Part};
use crate::error::Result;
use crate::sweep::Ration;
use crate::track::Span;

/// Clusters cannot pay unless the grid takes longer than this for each track: for counts, where they
/// save the most, and for the rest.
const WORTH_CLUSTERING: [f64; 2] = [55e-9, 800e-9];

/// How much more it costs to make clusters afresh than to maintain them.
const FRESH_COST: u32 = 3;

/// The ways are compared again once this many times the last comparison's cost has been spent.
const COMPARISONS_APART: f64 = 25.0;

#[derive(Clone, Debug, Deserialize)]
pub struct SearchOptions {
    method: Method,
    #[serde(flatten)]
    pub clusters: ClusterOptions,
    shed: f64,
    pub budget: Option<Span>,
    /// The height of the grid's cells, in usual ranges.
    #[serde(default = "one")]
    cell: f64,
    /// Whether clusters are made afresh each tick.
    #[serde(default)]
    fresh: bool,
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Auto,
    Grid,
    Scuba,
}

/// What a search remembers. Only shedding lets any of it change an answer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    scuba: Scuba,
    /// What a budget has led to.
    pub shed: f64,
    #[serde(skip)]
    prefers_scuba: bool,
    /// Seconds of work until the ways are compared again.
    #[serde(skip)]
    until_comparison: f64,
    /// The limit that will likely hold the nearest.
    #[serde(skip)]
    guess: Option<f64>,
    #[serde(skip)]
    pub ration: Ration,
}

pub struct Search {
    options: SearchOptions,
    clustering: Clustering,
}

impl Search {
    pub fn new(options: &SearchOptions, ticking: &Ticking) -> Self {
        Self { options: options.clone(), clustering: Clustering::new(&options.clusters, ticking) }
    }

    /// Whether it would do as well without the ticks before. Clusters follow their tracks.
    pub fn can_skip_ticks(&self, memory: &Memory) -> bool {
        let SearchOptions { method, shed, budget, .. } = self.options;
        method != Method::Scuba && !memory.prefers_scuba && shed == 0.0 && budget.is_none()
    }

    /// Returns what was found, and how much was shed. `sides` are the objects, and the queries
    /// unless those are the objects.
    pub fn run(
        &self,
        memory: &mut Memory,
        sides: &[Cast],
        queries: Queries,
        ask: Ask,
    ) -> Result<(Vec<Part>, f64)> {
        let (began, objects) = (Instant::now(), sides[0].spots);
        let shed = memory.shed.max(self.options.shed);
        if objects.is_empty() || queries.spots.is_empty() {
            return Ok((Vec::new(), shed));
        }
        let mut queries = queries;
        if let Ask::Nearest { k, .. } = ask {
            memory.ration.check(k.min(objects.len()) as f64 * queries.spots.len() as f64)?;
            // With shedding, the guess decides which queries are answered exactly.
            let known = memory.guess.filter(|_| shed == 0.0);
            queries.most = known.unwrap_or_else(|| nearest::first_guess(objects, &queries, k));
        }
        let (mut parts, grid) = self.find(memory, sides, &queries, ask, shed)?;
        if let Ask::Nearest { k, .. } = ask {
            nearest::finish(&mut parts, objects, grid.as_ref(), &queries, k);
            memory.guess = Some(nearest::guess(&parts, queries.space));
        }
        let seconds = began.elapsed().as_secs_f64();
        memory.until_comparison -= seconds;
        if let Some(Span(nanos)) = self.options.budget {
            let load = seconds * 1e9 / nanos as f64;
            let step = if load > 1.0 { 0.25 } else { -0.0625 * f64::from(load < 0.6) };
            memory.shed = (memory.shed + step).clamp(0.0, 1.0);
        }
        Ok((parts, shed))
    }

    fn find(
        &self,
        memory: &mut Memory,
        sides: &[Cast],
        queries: &Queries,
        ask: Ask,
        shed: f64,
    ) -> Result<(Vec<Part>, Option<Grid>)> {
        let method = if shed > 0.0 { Method::Scuba } else { self.options.method };
        let compares = method == Method::Auto && memory.until_comparison <= 0.0;
        let wants_scuba =
            method == Method::Scuba || (method == Method::Auto && memory.prefers_scuba);
        let (objects, began) = (sides[0].spots, Instant::now());
        let task = Task { ask, queries, objects: objects.len(), ration: memory.ration };

        let grid = (compares || !wants_scuba).then(|| {
            Grid::new(objects, queries.usual_chord() * self.options.cell, queries.is_flat())
        });
        let all = || Vec::from_iter(0..queries.spots.len() as u32);
        let by_grid = grid.as_ref().map(|grid| grid.finder(queries, &all()));
        let grid_seconds = by_grid
            .as_ref()
            .filter(|_| compares)
            .map(|own| task.cost(own, began.elapsed()))
            .transpose()?;

        let members = sides.iter().map(|side| side.spots.len()).sum::<usize>() as f64;
        let may_pay = grid_seconds.is_some_and(|seconds| {
            seconds > WORTH_CLUSTERING[usize::from(ask != Ask::Count)] * members
        });
        let clustering_began = Instant::now();
        if self.options.fresh || !(wants_scuba || may_pay) {
            memory.scuba = Scuba::default();
        }
        let by_scuba = (wants_scuba || may_pay)
            .then(|| memory.scuba.finder(&self.clustering, sides, queries, shed));
        if let Some(grid_seconds) = grid_seconds {
            let making = clustering_began.elapsed() / if wants_scuba { 1 } else { FRESH_COST };
            let seconds = by_scuba.as_ref().map(|own| task.cost(own, making)).transpose()?;
            memory.prefers_scuba = seconds.is_some_and(|seconds| seconds < grid_seconds);
            let wasted = if memory.prefers_scuba {
                clustering_began - began
            } else {
                clustering_began.elapsed()
            };
            memory.until_comparison = COMPARISONS_APART * wasted.as_secs_f64()
                + 4.0 * grid_seconds.min(seconds.unwrap_or(f64::MAX));
        }
        let parts =
            match (by_scuba.filter(|_| method == Method::Scuba || memory.prefers_scuba), by_grid) {
                (Some(finder), _) => task.run(&finder)?,
                (_, Some(finder)) => task.run(&finder)?,
                _ => unreachable!("one way or the other was made"),
            };
        Ok((parts, grid))
    }
}
