//! What has come of the calls since results were last collected.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Outbox<Output> {
    pub entries: Vec<Entry<Output>>,
    /// With history, outputs that can no longer be withdrawn. Without, every entry is so.
    pub settled: Vec<Output>,
    /// The handles of rows that will have no label: late ones and duplicates.
    pub dropped_rows: Vec<u64>,
    /// The handles of the ids of tracks that are gone.
    pub dropped_ids: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry<Output> {
    /// The handle of its track's id.
    pub id: u64,
    /// 1, or -1 for an output that is withdrawn.
    pub change: i8,
    pub output: Output,
}

impl<Output> Default for Outbox<Output> {
    fn default() -> Self {
        let (entries, settled) = (Vec::new(), Vec::new());
        Self { entries, settled, dropped_rows: Vec::new(), dropped_ids: Vec::new() }
    }
}

impl<Output> Outbox<Output> {
    pub fn append(&mut self, mut other: Self) {
        if self.entries.is_empty() {
            std::mem::swap(&mut self.entries, &mut other.entries);
        }
        self.entries.extend(other.entries);
        self.settled.extend(other.settled);
        self.dropped_rows.extend(other.dropped_rows);
        self.dropped_ids.extend(other.dropped_ids);
    }

    #[inline]
    pub fn add(&mut self, id: u64, output: Output) {
        self.entries.push(Entry { id, change: 1, output });
    }
}
