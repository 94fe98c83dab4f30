//! Loops that spread over the threads of the call at hand, if it has any.
//!
//! They never reach rayon's global pool, which hangs after a fork.

use rayon::prelude::*;

/// Fewer quick steps than this are done before another thread would wake.
const LEAST_STEPS: usize = 1 << 14;

pub fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// The results of many quick steps.
#[inline]
pub fn collect<T: Send>(count: usize, step: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    if count < 2 * LEAST_STEPS || threads() == 1 {
        return (0..count).map(step).collect();
    }
    (0..count).into_par_iter().with_min_len(LEAST_STEPS).map(step).collect()
}

/// The results of a few long tasks, in order.
pub fn tasks<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    let items = Vec::from_iter(items);
    if items.len() < 2 || threads() == 1 {
        return items.into_iter().map(task).collect();
    }
    items.into_par_iter().with_max_len(1).map(task).collect()
}

/// Two tasks that together take `steps` quick steps.
pub fn both<A: Send, B: Send>(
    steps: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if steps < LEAST_STEPS || threads() == 1 { (a(), b()) } else { rayon::join(a, b) }
}

/// The `values` of all `parts` end to end, each converted.
pub fn concat<Part: Sync, T: Copy + Sync, R: Copy + Default + Send>(
    parts: &[Part],
    values: impl Fn(&Part) -> &[T] + Sync,
    convert: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    // Zeroed memory is not touched until a task writes to it.
    let mut all = vec![R::default(); parts.iter().map(|part| values(part).len()).sum()];
    let mut rest = &mut all[..];
    let places =
        parts.iter().map(&values).filter_map(|own| Some((rest.split_off_mut(..own.len())?, own)));
    tasks(places, |(place, own)| {
        place.iter_mut().zip(own).for_each(|(to, &from)| *to = convert(from))
    });
    all
}
