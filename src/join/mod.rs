//! Moving joins: who is near whom, tick after tick.
//!
//! | module | job |
//! |---|---|
//! | `movers` | where each track is at a tick |
//! | `crowd`, `tally` | the inner scan, and what is kept of it |
//! | `grid`, `scuba` | two ways to choose what to scan |
//! | `search`, `nearest` | one tick's join, by whichever way costs less |
//! | `range`, `pairs`, `encounters`, `herds` | the operators |

mod crowd;
mod encounters;
mod grid;
mod herds;
mod movers;
mod nearest;
mod pairs;
mod range;
mod scuba;
mod search;
mod tally;

pub use encounters::{EncounterOptions, Encounters};
pub use herds::{HerdOptions, Herds};
pub use range::{Join, JoinOptions, Standing};
