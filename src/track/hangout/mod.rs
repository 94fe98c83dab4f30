//! Hangouts: a track that holds one geohash cell for long enough.

mod holding;
mod label;
mod summary;

pub use holding::{HangoutRule, Hold, Holding};
pub use label::LabelHangouts;
pub use summary::Hangouts;
