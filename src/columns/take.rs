//! Some rows of columns.

use std::sync::Arc;

use arrow_array::types::ArrowPrimitiveType;
use arrow_array::{
    Array, ArrayRef, Int64Array, PrimitiveArray, RecordBatch, StructArray, UInt32Array,
    downcast_primitive_array, new_empty_array,
};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::{DataType, Field};
use arrow_select::interleave::interleave;

use super::fixes::id_columns;
use crate::error::{Result, damaged};
use crate::parallel;

/// From a column that lies in chunks.
pub fn take(
    chunks: &[ArrayRef],
    data_type: &DataType,
    rows: &ScalarBuffer<i64>,
) -> Result<ArrayRef> {
    if rows.is_empty() {
        return Ok(new_empty_array(data_type));
    }
    if let [only] = chunks {
        return take_from_one(only, &Int64Array::new(rows.clone(), None));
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

/// From a short column, many times over.
pub fn gather(values: &dyn Array, indices: &ScalarBuffer<u32>) -> Result<ArrayRef> {
    if indices.iter().copied().reduce(u32::max).is_some_and(|most| most as usize >= values.len()) {
        return Err(damaged());
    }
    take_from_one(values, &UInt32Array::new(indices.clone(), None))
}

/// Plain numbers are copied on all threads.
fn take_from_one<Index: ArrowPrimitiveType>(
    values: &dyn Array,
    indices: &PrimitiveArray<Index>,
) -> Result<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType>(
        array: &PrimitiveArray<T>,
        indices: &[impl ArrowNativeType],
    ) -> ArrayRef {
        let values = &array.values()[..];
        let taken = parallel::collect(indices.len(), |at| values[indices[at].as_usize()]);
        let taken = PrimitiveArray::<T>::new(taken.into(), None);
        Arc::new(taken.with_data_type(array.data_type().clone()))
    }
    let by_arrow = || Ok(arrow_select::take::take(values, indices, None)?);
    if values.null_count() > 0 {
        return by_arrow();
    }
    downcast_primitive_array!(values => Ok(numbers(values, indices.values())), _ => by_arrow())
}

/// The ids in some rows of `fixes`, of which there is at least one batch.
pub fn ids_at(fixes: &[RecordBatch], rows: &[i64]) -> Result<ArrayRef> {
    let rows = &ScalarBuffer::from(rows.to_vec());
    let taken = (0..id_columns(&fixes[0])?.num_columns()).map(|number| {
        let chunks = Vec::from_iter(fixes.iter().map(|batch| batch.column(number).clone()));
        take(&chunks, chunks[0].data_type(), rows)
    });
    Ok(as_one(taken.collect::<Result<_>>()?, rows.len()))
}

/// An id as one column: a struct if it has several fields, and zero if it has none.
pub fn as_one(mut fields: Vec<ArrayRef>, rows: usize) -> ArrayRef {
    match fields.len() {
        0 => Arc::new(Int64Array::from(vec![0; rows])),
        1 => fields.remove(0),
        _ => {
            let named = fields.into_iter().enumerate().map(|(number, values)| {
                (Arc::new(Field::new(number.to_string(), values.data_type().clone(), true)), values)
            });
            Arc::new(StructArray::from(Vec::from_iter(named)))
        }
    }
}
