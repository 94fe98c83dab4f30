//! The one error type.

use arrow_schema::ArrowError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input. The message names the cause and the way out.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// The frame driver then answers one period at a time.
    #[error("a period has more rows than its share")]
    OverRation,
    #[error("the call was cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Something refers to what does not exist, which only an altered snapshot can bring about.
pub fn damaged() -> Error {
    Error::Input("the snapshot's parts do not fit together: load an earlier copy".into())
}
