//! Drivers put fixes in order and run operators on them.

pub mod frame;
mod workers;

pub use workers::{Progress, Workers};

use crate::track::{Label, Operator, Tabulate};

/// Runs an operator of any type. There is one method for each shape of result.
pub trait Driver {
    type Outcome;

    /// Runs an operator that makes rows of its own.
    fn summarise<Op, Record>(self, operator: Op) -> Self::Outcome
    where
        Op: Operator<Output = Record> + Tabulate<Record = Record> + 'static,
        Record: Copy + PartialEq + Send + 'static;

    /// Runs an operator that adds columns. Rows that take no part get the default record.
    fn label<Op, Record>(self, operator: Op) -> Self::Outcome
    where
        Op: Operator<Output = Label<Record>> + Tabulate<Record = Record> + 'static,
        Record: Copy + PartialEq + Default + Send + 'static;
}
