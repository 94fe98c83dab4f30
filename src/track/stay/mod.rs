//! Stays: runs of fixes that keep near their first one for long enough.

mod center;
mod label;
mod runs;
mod skim;
mod summary;
mod trip;

pub use center::CenterType;
pub use label::LabelStays;
pub use runs::{StayRule, Until};
pub use summary::{Stay, StayOptions, Stays};
pub use trip::{TripOptions, Trips};
