//! ISO 8601 text to timestamps.

use arrow_array::cast::AsArray;
use arrow_array::{Array, TimestampMicrosecondArray};
use arrow_cast::cast;
use arrow_schema::DataType;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;

use crate::error::{Error, Result};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Microseconds: in UTC if `zoned`, else on the text's own clock. Blank text is null.
pub fn parse_times(column: &dyn Array, zoned: bool) -> Result<TimestampMicrosecondArray> {
    let texts = cast(column, &DataType::Utf8View)?;
    let parse = |text: Option<&str>| match text.map(str::trim_ascii) {
        None | Some("") => Ok(None),
        Some(text) => parse_time(text, zoned).map(Some),
    };
    texts.as_string_view().iter().map(parse).collect()
}

fn parse_time(text: &str, zoned: bool) -> Result<i64> {
    // Warehouses export UTC by its name.
    let (iso, named_utc) = text.strip_suffix(" UTC").map_or((text, false), |iso| (iso, true));
    let pieces = Pieces::parse(iso).map_err(|_| {
        Error::Input(format!(
            "the time {text:?} is not ISO 8601, such as 2024-03-01T08:30:00: correct it, parse \
             the column first, or name another with time_field"
        ))
    })?;
    let offset = pieces.to_numeric_offset().map(|offset| offset.seconds());
    let offset = offset.or(named_utc.then_some(0));
    if offset.is_none() && pieces.time_zone_annotation().is_some() {
        return Err(Error::Input(format!(
            "the time {text:?} names a zone but has no UTC offset: add one, or parse the column first"
        )));
    }
    if offset.is_some() != zoned {
        return Err(Error::Input(format!(
            "the time {text:?} has {} UTC offset, unlike the others: give all an offset, or none",
            if zoned { "no" } else { "a" }
        )));
    }
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
    let micros = clock.duration_since(EPOCH).as_micros() as i64;
    Ok(micros - i64::from(offset.unwrap_or(0)) * 1_000_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        let moment = 1_709_281_800_000_000;
        for text in ["2024-03-01T08:30:00", "2024-03-01 08:30", "20240301T083000.000"] {
            assert_eq!(parse_time(text, false).unwrap(), moment);
        }
        for text in ["2024-03-01T08:30:00Z", "2024-03-01 04:30:00-04", "2024-03-01 08:30:00 UTC"] {
            assert_eq!(parse_time(text, true).unwrap(), moment);
        }
        assert!(parse_time("2024-03-01T08:30[Asia/Tokyo]", false).is_err());
    }
}
