//! Runs a way of finding candidates: for all queries, or for a sample that shows what it costs.

use std::time::{Duration, Instant};

use super::queries::Queries;
use super::tally::{Ask, Part, Tally};
use crate::error::Result;
use crate::parallel;
use crate::sweep::Ration;

/// A sample is one unit of work in this many.
const SAMPLE_STEP: usize = 48;

/// A way to give each query its candidates, in units of work that threads can share.
pub trait Finder: Sync {
    fn units(&self) -> usize;
    fn search(&self, unit: usize, tally: &mut Tally);
}

/// Runs one unit in every `step`.
pub fn run(finder: &impl Finder, ask: Ask, queries: &Queries, step: usize) -> Vec<Part> {
    let (first, count) = (step.min(finder.units()) / 2, finder.units());
    let units = Vec::from_iter((first..count).step_by(step));
    let tasks = if units.len() < 16 || step > 1 { 1 } else { 4 * parallel::threads() };
    parallel::tasks(units.chunks(units.len().div_ceil(tasks).max(1)), |units| {
        let mut tally = Tally::new(ask, queries);
        units.iter().for_each(|&unit| finder.search(unit, &mut tally));
        tally.part
    })
}

/// One tick's search, which is run only if its result will fit.
pub struct Task<'a> {
    pub ask: Ask,
    pub queries: &'a Queries<'a>,
    pub objects: usize,
    pub ration: Ration,
}

impl Task<'_> {
    pub fn run(&self, finder: &impl Finder) -> Result<Vec<Part>> {
        self.check_pairs(finder)?;
        Ok(run(finder, self.ask, self.queries, 1))
    }

    /// The seconds in which `finder` was `made`, and those that a sample shows `run` would take.
    pub fn cost(&self, finder: &impl Finder, made: Duration) -> Result<f64> {
        self.check_pairs(finder)?;
        let sampling_began = Instant::now();
        let parts = run(finder, self.ask, self.queries, SAMPLE_STEP.max(finder.units() / 64));
        let sampled: usize = parts.iter().map(|part| part.queries.len() + part.left.len()).sum();
        let scale = self.queries.spots.len() as f64 / (sampled.max(1) * parallel::threads()) as f64;
        Ok(made.as_secs_f64() + sampling_began.elapsed().as_secs_f64() * scale)
    }

    /// Counts a sample of the pairs first, if there could be too many.
    fn check_pairs(&self, finder: &impl Finder) -> Result<()> {
        let queries = self.queries.spots.len() as f64;
        let lists = matches!(self.ask, Ask::Pairs | Ask::PairsOnce);
        if !lists || self.objects as f64 * queries <= self.ration.rows() {
            return Ok(());
        }
        let parts = run(finder, Ask::Count, self.queries, (finder.units() / 16).max(SAMPLE_STEP));
        let counts =
            Vec::from_iter(parts.iter().flat_map(|part| &part.queries).map(|own| f64::from(own.1)));
        self.ration.check(counts.iter().sum::<f64>() / counts.len().max(1) as f64 * queries)
    }
}
