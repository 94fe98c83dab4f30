//! Input rows that a stream must keep: until their labels are final, or to name their tracks.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array, new_null_array};
use arrow_cast::cast;
use arrow_schema::{Schema, SchemaRef};
use arrow_select::interleave::interleave;

use crate::error::{Result, damaged};
use crate::parallel;

/// Each row has a handle, and later rows have larger ones. Memory follows the rows not released.
pub struct RowStore {
    schema: SchemaRef,
    /// Each is less than half as long as the one before, so that there are few.
    segments: Vec<Segment>,
}

struct Segment {
    batch: RecordBatch,
    handles: Vec<u64>,
    released: Vec<bool>,
    kept: usize,
}

impl RowStore {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, segments: Vec::new() }
    }

    /// Keeps a copy of the rows of `batch` at `indices`, since its owner may change it.
    pub fn add(&mut self, batch: &RecordBatch, indices: &[usize], handles: Vec<u64>) -> Result<()> {
        if !indices.is_empty() {
            let places: Vec<_> = indices.iter().map(|&index| (0, index)).collect();
            self.segments.push(Segment::new(self.gather(&[batch], &places)?, handles));
        }
        Ok(())
    }

    /// Takes on a schema with wider types, or more columns at its end. If that fails, nothing changes.
    pub fn widen(&mut self, schema: &SchemaRef) -> Result<()> {
        if self.schema.fields() == schema.fields() {
            return Ok(());
        }
        let widened = self.segments.iter().map(|segment| cast_batch(&segment.batch, schema));
        let batches = widened.collect::<Result<Vec<_>>>()?;
        self.segments.iter_mut().zip(batches).for_each(|(segment, batch)| segment.batch = batch);
        self.schema = Arc::clone(schema);
        Ok(())
    }

    pub fn take(&self, handles: impl Iterator<Item = u64>) -> Result<RecordBatch> {
        let (mut near, mut places) = (Nearby::default(), Vec::new());
        places.reserve(handles.size_hint().1.unwrap_or(0));
        for handle in handles {
            places.push(near.find(&self.segments, handle)?);
        }
        self.gather(
            &self.segments.iter().map(|segment| &segment.batch).collect::<Vec<_>>(),
            &places,
        )
    }

    /// All rows not released, and their handles.
    pub fn kept(&self) -> Result<(RecordBatch, Vec<u64>)> {
        self.merge(&self.segments).map(|segment| (segment.batch, segment.handles))
    }

    /// Lets go of rows, and tidies up. The cost is spread evenly over the rows that pass through.
    pub fn release(&mut self, handles: &[u64]) -> Result<()> {
        let mut near = Nearby::default();
        for &handle in handles {
            let (number, index) = near.find(&self.segments, handle)?;
            let segment = &mut self.segments[number];
            segment.kept -= usize::from(!std::mem::replace(&mut segment.released[index], true));
        }
        self.segments.retain(|segment| segment.kept > 0);
        for number in (0..self.segments.len()).rev() {
            let (segment, next) = (&self.segments[number], self.segments.get(number + 1));
            let joins_next = next.is_some_and(|next| segment.kept <= 2 * next.kept);
            if joins_next || 2 * segment.kept < segment.handles.len() {
                let range = number..=number + usize::from(joins_next);
                let merged = self.merge(&self.segments[range.clone()])?;
                self.segments.splice(range, [merged]);
            }
        }
        Ok(())
    }

    fn merge(&self, segments: &[Segment]) -> Result<Segment> {
        let kept: usize = segments.iter().map(|segment| segment.kept).sum();
        let (mut places, mut handles, mut count) = (vec![(0, 0); kept + 1], vec![0; kept + 1], 0);
        for (number, segment) in segments.iter().enumerate() {
            // With no branch, since which are released is as good as random.
            for (index, (&handle, &is_released)) in
                segment.handles.iter().zip(&segment.released).enumerate()
            {
                (places[count], handles[count]) = ((number, index), handle);
                count += usize::from(!is_released);
            }
        }
        places.truncate(kept);
        handles.truncate(kept);
        let batches: Vec<_> = segments.iter().map(|segment| &segment.batch).collect();
        Ok(Segment::new(self.gather(&batches, &places)?, handles))
    }

    /// Unlike arrow's own, this works with no rows and with no columns.
    fn gather(&self, batches: &[&RecordBatch], places: &[(usize, usize)]) -> Result<RecordBatch> {
        let columns =
            parallel::tasks(self.schema.fields().iter().enumerate(), |(number, field)| {
                let chunks = Vec::from_iter(batches.iter().map(|own| own.column(number).as_ref()));
                Ok(match places {
                    [] => new_empty_array(field.data_type()),
                    _ => interleave(&chunks, places)?,
                })
            });
        new_batch(&self.schema, columns.into_iter().collect::<Result<_>>()?, places.len())
    }
}

/// The segment and index of the row last found.
#[derive(Default)]
struct Nearby(usize, usize);

impl Nearby {
    /// It is quickest for a row a little after the last, and for a segment that lacks none.
    #[inline(always)]
    fn find(&mut self, segments: &[Segment], handle: u64) -> Result<(usize, usize)> {
        let onwards = segments.get(self.0).map_or(&[][..], |own| &own.handles[self.1..]);
        if let Some(steps) = onwards.iter().take(32).position(|&other| other == handle) {
            self.1 += steps;
            return Ok((self.0, self.1));
        }
        let number = segments.iter().rposition(|segment| segment.handles[0] <= handle);
        let number = number.ok_or_else(damaged)?;
        let own = &segments[number].handles;
        let index = match (handle - own[0]) as usize {
            index if own.get(index) == Some(&handle) => index,
            _ => own.binary_search(&handle).map_err(|_| damaged())?,
        };
        *self = Self(number, index);
        Ok((self.0, self.1))
    }
}

pub fn no_columns() -> RecordBatch {
    RecordBatch::new_empty(Arc::new(Schema::empty()))
}

fn cast_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = schema.fields().iter().enumerate().map(|(number, field)| {
        Ok(match batch.columns().get(number) {
            Some(column) => cast(column, field.data_type())?,
            None => new_null_array(field.data_type(), batch.num_rows()),
        })
    });
    new_batch(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

fn new_batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

impl Segment {
    fn new(batch: RecordBatch, handles: Vec<u64>) -> Self {
        Self { batch, released: vec![false; handles.len()], kept: handles.len(), handles }
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::UInt64Array;
    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt64Type;

    use super::*;

    #[test]
    fn it_gives_back_what_is_kept_and_holds_little_else() {
        let mut random = fastrand::Rng::with_seed(3);
        let batch_of = |handles: Vec<u64>| {
            let column: ArrayRef = Arc::new(UInt64Array::from(handles));
            RecordBatch::try_from_iter([("handle", column)]).unwrap()
        };
        let mut store = RowStore::new(batch_of(Vec::new()).schema());
        let (mut kept, mut next) = (Vec::new(), 0);
        for _ in 0..2000 {
            let count = [1, 1, 40][random.usize(..3)];
            let handles: Vec<u64> = (next..next + count as u64).collect();
            store
                .add(&batch_of(handles.clone()), &Vec::from_iter(0..count), handles.clone())
                .unwrap();
            kept.extend(handles);
            next += count as u64;
            let released: Vec<u64> = kept.extract_if(.., |_| random.usize(..30) == 0).collect();
            store.release(&released).unwrap();

            let taken = store.take(kept.iter().copied()).unwrap();
            assert_eq!(taken.column(0).as_primitive::<UInt64Type>().values(), &kept[..]);
            assert!(store.segments.len() <= 12);
            assert!(
                store.segments.iter().map(|s| s.handles.len()).sum::<usize>() <= 2 * kept.len()
            );
        }
    }
}
