//! A driver that runs nothing, and only tells how an operator's rows relate to its input's.

use super::Driver;
use crate::error::Result;
use crate::place::Places;
use crate::sweep::Sweep;
use crate::track::chain::{Link, Links};

pub struct ShapeOf;

impl Driver for ShapeOf {
    type Outcome = &'static str;

    fn summarise<Op, Record>(self, _: Op) -> Result<&'static str> {
        Ok("summary")
    }

    fn label<Op, Record>(self, _: Op) -> Result<&'static str> {
        Ok("labels")
    }

    fn sweep<L: Link, S: Sweep>(self, _: Links<L>, _: S) -> Result<&'static str> {
        Ok("across")
    }

    fn cluster(self, _: Places) -> Result<&'static str> {
        Ok("labels")
    }
}
