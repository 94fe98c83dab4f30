//! Every operator by name. A new one needs a line in the list below, and its function in Python.

#[macro_use]
mod catalogue;

use crate::drive::Driver;
use crate::error::{Error, Result};
use crate::track::chain::{Links, Then};
use crate::track::hangout::{HangoutRule, Hangouts, LabelHangouts};
use crate::track::motion::{Motion, MotionOptions};
use crate::track::stay::{LabelStays, StayOptions, StayRule, Stays, TripOptions, Trips};
use crate::track::{Operator, Units};

catalogue! {
    summaries {
        Stay(StayOptions) => Stays,
        Trips(TripOptions) => Trips,
        HangoutSummary(HangoutRule) => Hangouts,
    }
    // Snapshots number these by their place, so a new one goes last.
    labels {
        LabelStays(StayRule) => LabelStays,
        Hangout(HangoutRule) => LabelHangouts,
        Motion(MotionOptions) => Motion,
    }
}

/// Runs one operator, or a chain in which all but the last add columns.
pub fn run<D: Driver>(kernels: &[Kernel], units: Units, driver: D) -> Result<D::Outcome> {
    let links = |kernels: &[Kernel]| {
        let links = kernels.iter().map(|kernel| kernel.link(units));
        links.collect::<Option<Vec<AnyLink>>>().map(Links)
    };
    let refusal = || {
        Error::Input(
            "only an operator that returns fixes can have another after it: put the one that \
             summarises last"
                .into(),
        )
    };
    let (last, before) = kernels.split_last().ok_or_else(refusal)?;
    if before.is_empty() {
        Ok(last.run_alone(units, driver))
    } else if let Some(links) = links(kernels) {
        Ok(driver.label(links))
    } else {
        links(before).and_then(|links| last.run_after(links, units, driver)).ok_or_else(refusal)
    }
}
