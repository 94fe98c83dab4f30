//! Shares interleaved tracks among threads, and numbers each thread's own.
//!
//! Every thread reads all the ids and takes the rows whose key is in its range. So threads share
//! no table, and nothing is written for each row.

use std::ops::Range;

use crate::columns::{Chunk, Fixes, Key, KeyRange, Selection, halves};

/// The tracks whose keys are in one range.
pub struct Shard {
    keys: KeyRange,
    /// Keys that lie close enough together to be looked up by position.
    dense: Range<Key>,
    /// Estimates, from a sample.
    pub rows: usize,
    pub tracks: usize,
}

impl Shard {
    /// At most `count` shards, with about as many rows each. There must be rows.
    pub fn split(fixes: &Fixes, count: usize) -> Vec<Shard> {
        let mut sample: Vec<Key> = scattered(fixes.rows()).map(|row| fixes.key(row)).collect();
        sample.sort_unstable();
        let mut cuts = vec![0];
        for share in 1..count {
            let ideal = sample.len() * share / count;
            let below = sample.partition_point(|&key| key < sample[ideal]);
            let above = sample.partition_point(|&key| key <= sample[ideal]);
            cuts.push(if ideal - below <= above - ideal { below } else { above });
        }
        cuts.push(sample.len());
        cuts.dedup();
        let shard = |cut: &[usize]| {
            let first = if cut[0] == 0 { Key::MIN } else { sample[cut[0]] };
            let last = sample.get(cut[1]).map_or(Key::MAX, |next| next - 1);
            let own = &sample[cut[0]..cut[1]];
            let rows = fixes.rows() * own.len() / sample.len();
            let (dense, tracks) = (dense_range(own, rows), count_tracks(own).min(rows));
            Shard { keys: KeyRange { first, width: last - first }, dense, rows, tracks }
        };
        cuts.windows(2).map(shard).collect()
    }
}

/// Enough rows to meet some track twice, spread so that no period in the data keeps step.
fn scattered(rows: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: f64 = 0.618_033_988_75;
    let strata = (rows / 4096 + rows.isqrt()).min(rows);
    (0..strata).map(move |stratum| {
        let (start, end) = (rows * stratum / strata, rows * (stratum + 1) / strata);
        start
            + (((stratum * stratum) as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as usize
    })
}

/// About one in that many pairs from the sorted `sample` is a pair from one track.
fn count_tracks(sample: &[Key]) -> usize {
    let pairs = |count: usize| count * (count - 1) / 2;
    let alike: usize = sample.chunk_by(Key::eq).map(|track| pairs(track.len())).sum();
    pairs(sample.len()).checked_div(alike).unwrap_or(usize::MAX)
}

/// The range of the sorted `sample` with a margin, if a table of it is no larger than the rows.
fn dense_range(sample: &[Key], rows: usize) -> Range<Key> {
    let (low, high) = (sample[0], sample[sample.len() - 1]);
    if high - low > 2 * rows as Key {
        return 0..0;
    }
    let margin = (high - low) / 16 + 16;
    low.saturating_sub(margin)..high.saturating_add(margin)
}

/// Picks a shard's valid rows, and numbers its tracks in the order in which they first appear.
pub struct Picker<'a> {
    shard: &'a Shard,
    /// Numbers plus one, by position in the dense range. Zero is a key not yet seen.
    dense: Vec<u32>,
    sparse: foldhash::HashMap<(u64, u64), u32>,
    tracks: u32,
    selection: Box<Selection>,
    numbers: Box<[u32; Selection::ROWS]>,
}

/// Rows of one chunk, each with the number of its track.
pub struct Picks<'a> {
    pub indices: &'a [u32],
    pub tracks: &'a [u32],
    /// How many tracks have been seen so far.
    pub track_count: usize,
}

impl<'a> Picker<'a> {
    pub fn new(shard: &'a Shard) -> Self {
        let mut sparse = foldhash::HashMap::default();
        if shard.dense.is_empty() {
            // Room to spare shortens searches, where it costs little.
            sparse.reserve(shard.tracks + shard.tracks.min(4096));
        }
        Self {
            shard,
            dense: vec![0; (shard.dense.end - shard.dense.start) as usize],
            sparse,
            tracks: 0,
            selection: Box::default(),
            numbers: Box::new([0; Selection::ROWS]),
        }
    }

    /// Picks among at most `Selection::ROWS` of a chunk's rows.
    pub fn pick(&mut self, chunk: &Chunk, indices: Range<usize>) -> Picks<'_> {
        let mut count = chunk.ids.select(indices, self.shard.keys, &mut self.selection);
        let Selection { keys, indices } = &mut *self.selection;
        if let Some(valid) = &chunk.valid {
            for at in 0..std::mem::take(&mut count) {
                (keys[count], indices[count]) = (keys[at], indices[at]);
                count += usize::from(valid.value(indices[at] as usize));
            }
        }
        let (dense, first_dense, mut tracks) =
            (&mut self.dense[..], self.shard.dense.start, self.tracks);
        for (&key, track) in keys[..count].iter().zip(&mut self.numbers[..]) {
            let position = key.wrapping_sub(first_dense);
            let halves = halves(key);
            *track = if position < dense.len() as Key {
                let number = &mut dense[position as usize];
                if *number == 0 {
                    tracks += 1;
                    *number = tracks;
                }
                *number - 1
            } else if let Some(&number) = self.sparse.get(&halves) {
                number
            } else {
                self.sparse.insert(halves, tracks);
                tracks += 1;
                tracks - 1
            };
        }
        self.tracks = tracks;
        Picks {
            indices: &indices[..count],
            tracks: &self.numbers[..count],
            track_count: tracks as usize,
        }
    }
}
