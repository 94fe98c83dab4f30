//! Every operator by name. A new one needs a variant here, and its function in Python.

use serde::Deserialize;

use crate::drive::Driver;
use crate::track::Units;
use crate::track::stay::{LabelStays, StayOptions, StayRule, Stays};

/// An operator with its options, which Python has checked.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    Stay(StayOptions),
    LabelStays(StayRule),
}

impl Kernel {
    pub fn run<D: Driver>(&self, units: Units, driver: D) -> D::Outcome {
        match self {
            Kernel::Stay(options) => driver.summarise(Stays::new(options, units)),
            Kernel::LabelStays(rule) => driver.label(LabelStays::new(rule, units)),
        }
    }
}
