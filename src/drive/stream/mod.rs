//! The stream driver: rows in batches, some of them late, with the frame driver's results.
//!
//! | module | job |
//! |---|---|
//! | `engine` | Arrow batches in and out, and snapshots |
//! | `fleet` | all live tracks: which fixes are late, and which tracks to forget |
//! | `track` | one track: holds fixes until they are in order |
//! | `history` | one track's recent past, to run again when a backlog arrives |

mod engine;
mod fleet;
mod history;
mod outbox;
mod track;

use std::marker::PhantomData;

use arrow_array::{Array, RecordBatch};
use serde::Deserialize;

use self::engine::{Engine, Labels, Summary};
use super::Driver;
use crate::columns::{InvalidRows, Layout, Output};
use crate::error::Result;
use crate::track::{Label, Operator, Span, Stored, Tabulate, Ticks, Units};

#[derive(Clone, Debug, Deserialize)]
pub struct StreamOptions {
    pub lateness: Span,
    pub history: Option<Span>,
    pub forget_after: Option<Span>,
    pub drop_duplicates: bool,
}

/// `StreamOptions` in ticks.
#[derive(Clone, Copy)]
struct Rules {
    lateness: Ticks,
    history: Option<Ticks>,
    forget_after: Ticks,
    drop_duplicates: bool,
}

impl Rules {
    fn new(options: &StreamOptions, units: Units) -> Self {
        Self {
            lateness: options.lateness.floor(units),
            history: options.history.map(|history| history.floor(units)),
            forget_after: options.forget_after.unwrap_or(Span::FOREVER).floor(units),
            drop_duplicates: options.drop_duplicates,
        }
    }

    /// How far behind its track's newest a fix may be.
    fn window(&self) -> Ticks {
        self.lateness.max(self.history.unwrap_or(0))
    }

    fn remembers_fixes(&self) -> bool {
        self.history.is_some() || self.drop_duplicates
    }
}

/// Fixes as the frame driver takes them, and for an operator that adds columns, the whole rows.
pub struct Batch {
    pub fixes: RecordBatch,
    pub rows: Option<RecordBatch>,
}

pub enum Pushed {
    /// The batch has invalid rows, and was not taken.
    Refused(InvalidRows),
    /// The indices of the rows that came too late.
    Taken { late: Vec<u32> },
}

/// An operator's own columns, and for each row either its track's id or the whole input row.
pub struct Results {
    pub columns: Output,
    pub sources: RecordBatch,
}

/// Everything that a stream remembers.
pub struct Snapshot {
    pub state: Vec<u8>,
    pub ids: RecordBatch,
    pub rows: RecordBatch,
}

/// A running operator of any type. Results gather until they are collected.
pub trait Live: Send + Sync {
    /// If it fails or refuses, nothing has changed.
    fn push(&mut self, batch: &Batch, accept_invalid: bool) -> Result<Pushed>;
    /// No more fixes will come at or before the one time in `now`.
    fn advance(&mut self, now: &dyn Array) -> Result<()>;
    /// Takes the times of tracks that another stream follows as evidence of the time.
    fn witness(&mut self, fixes: &RecordBatch) -> Result<()>;
    fn flush(&mut self);
    fn has_results(&self) -> bool;
    /// The results stay until `clear`, so that none is lost if they cannot be delivered.
    fn collect(&mut self) -> Result<Results>;
    fn clear(&mut self) -> Result<()>;
    /// What `flush` would give, with nothing changed.
    fn current(&self) -> Result<Results>;
    fn tracks(&self) -> usize;
    fn save(&self) -> Result<Snapshot>;
    fn restore(&mut self, snapshot: &Snapshot) -> Result<()>;
}

pub struct StreamDriver<'a> {
    pub layout: &'a Layout,
    pub options: &'a StreamOptions,
}

impl Driver for StreamDriver<'_> {
    type Outcome = Box<dyn Live>;

    fn summarise<Op, Record: Stored>(self, operator: Op) -> Box<dyn Live>
    where
        Op: Operator<Output = Record> + Tabulate<Record = Record>,
    {
        Box::new(Engine::new(operator, PhantomData::<Summary>, self.layout, self.options))
    }

    fn label<Op, Record: Stored + Default>(self, operator: Op) -> Box<dyn Live>
    where
        Op: Operator<Output = Label<Record>> + Tabulate<Record = Record>,
    {
        Box::new(Engine::new(operator, PhantomData::<Labels>, self.layout, self.options))
    }
}
