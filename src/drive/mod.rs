//! Drivers put fixes in order and run operators on them.

pub mod frame;
pub mod stream;
mod workers;

pub use workers::{Progress, Workers};

use crate::track::{Label, Operator, Stored, Tabulate};

/// Runs an operator of any type. There is one method for each shape of result.
pub trait Driver {
    type Outcome;

    /// Runs an operator that makes rows of its own.
    fn summarise<Op, Record: Stored>(self, operator: Op) -> Self::Outcome
    where
        Op: Operator<Output = Record> + Tabulate<Record = Record>;

    /// Runs an operator that adds columns. Rows that take no part get the default record.
    fn label<Op, Record: Stored + Default>(self, operator: Op) -> Self::Outcome
    where
        Op: Operator<Output = Label<Record>> + Tabulate<Record = Record>;
}
