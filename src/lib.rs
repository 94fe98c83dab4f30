//! The core of tarry: operators on GPS tracks, and the drivers that run them on Arrow columns.
//!
//! Imports run one way: `bindings` > `kernel` > `drive` > `columns` > `fence` > `place` > `sweep`
//! > `track` > `space`.

pub mod columns;
pub mod drive;
pub mod error;
pub mod fence;
pub mod kernel;
pub mod parallel;
pub mod place;
pub mod space;
pub mod sweep;
pub mod track;

#[cfg(feature = "python")]
mod bindings;
