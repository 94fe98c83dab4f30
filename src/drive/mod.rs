//! Drivers put fixes in order and run operators on them.

pub mod frame;
mod shape;
pub mod stream;
mod timeline;
mod turns;
mod workers;

pub use shape::ShapeOf;
pub use workers::{Progress, Workers};

use crate::error::Result;
use crate::fence::Locate;
use crate::place::Places;
use crate::sweep::Sweep;
use crate::track::chain::{Link, Links};
use crate::track::{Label, Measure, Operator, Stored, Tabulate};

/// Runs an operator of any type. There is one method for each shape of result.
pub trait Driver {
    type Outcome;

    /// Runs an operator that makes rows of its own.
    fn summarise<Op, Record: Stored>(self, operator: Op) -> Result<Self::Outcome>
    where
        Op: Operator<Output = Record> + Tabulate<Record = Record>;

    /// Runs an operator that adds columns. Rows that take no part get the default record.
    fn label<Op, Record: Stored + Default>(self, operator: Op) -> Result<Self::Outcome>
    where
        Op: Operator<Output = Label<Record>> + Tabulate<Record = Record>;

    /// The same, if those columns are all numbers. Rows that take no part get NaN.
    fn measure<Op, Record: Stored + Default, const N: usize>(
        self,
        operator: Op,
    ) -> Result<Self::Outcome>
    where
        Op: Operator<Output = Label<Record>> + Measure<N, Record = Record>,
        Self: Sized,
    {
        self.label(operator)
    }

    /// Runs an operator across tracks, on the fixes that come out of `links`.
    fn sweep<L: Link, S: Sweep>(self, links: Links<L>, sweep: S) -> Result<Self::Outcome>;

    /// Runs an operator that takes each row on its own.
    fn locate(self, locate: Locate) -> Result<Self::Outcome>
    where
        Self: Sized,
    {
        self.label(locate)
    }

    /// Runs the one operator that needs all rows at once.
    fn cluster(self, places: Places) -> Result<Self::Outcome>;
}
