//! Rows of a column that lies in chunks.

use arrow_array::{Array, ArrayRef, new_empty_array};
use arrow_schema::DataType;
use arrow_select::interleave::interleave;

use crate::error::Result;

pub fn take(chunks: &[ArrayRef], data_type: &DataType, rows: &[i64]) -> Result<ArrayRef> {
    if rows.is_empty() {
        return Ok(new_empty_array(data_type));
    }
    let starts =
        chunks.iter().scan(0, |end, chunk| Some(std::mem::replace(end, *end + chunk.len())));
    let starts: Vec<usize> = starts.collect();
    let locate = |&row: &i64| {
        let chunk = starts.partition_point(|&start| start <= row as usize) - 1;
        (chunk, row as usize - starts[chunk])
    };
    let chunks: Vec<&dyn Array> = chunks.iter().map(AsRef::as_ref).collect();
    Ok(interleave(&chunks, &rows.iter().map(locate).collect::<Vec<_>>())?)
}
