//! Roads, and the matching of tracks to them.
//!
//! | module | job |
//! |---|---|
//! | `map` | roads as they are read and stored |
//! | `network` | the graph that is made from a map |
//! | `nearby` | the roads near a point |
//! | `matching` | from a track's fixes to the roads that it took |
//! | `snap`, `routes`, `mileage` | the operators, which each keep a part of that |

pub mod map;
mod matching;
mod mileage;
mod nearby;
mod network;
mod routes;
mod snap;

pub use matching::MatchOptions;
pub use mileage::{RoadMileage, RoadMileageOptions};
pub use network::{Lane, Network};
pub use routes::Routes;
pub use snap::Snap;
