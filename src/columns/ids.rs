//! Track ids of any type, as one kind of key.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowDictionaryKeyType, ByteArrayType, ByteViewType, Float64Type, Int64Type,
};
use arrow_array::{
    Array, ArrayRef, GenericByteArray, GenericByteViewArray, PrimitiveArray, RecordBatch,
    UInt32Array, downcast_dictionary_array, downcast_integer_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_cast::cast;
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::integer_ids::Integers;
use super::times::NOT_A_TIME;
use crate::error::Result;

/// Stands for an id. Integers and texts of up to 15 bytes are held whole, and sort as they do.
/// Longer ids are held as 119 bits of their hash: among a billion, two agree with odds under 1e-18.
pub type Key = u128;

const LONGEST_WHOLE: usize = 15;
const HASHED: Key = 0xff;

/// For each length, the bits that a text of that length fills.
static TEXT_MASKS: [Key; LONGEST_WHOLE + 1] = {
    let (mut masks, mut length) = ([0; LONGEST_WHOLE + 1], 0);
    while length <= LONGEST_WHOLE {
        masks[length] = !(Key::MAX >> (8 * length));
        length += 1;
    }
    masks
};

/// Whether `key` sorts as its id does. Integers' keys have nothing in their upper bytes.
pub fn is_whole(key: Key) -> bool {
    key & HASHED != HASHED || key >> 65 == 0
}

/// A key as tables hold it: a whole one would pad each entry by a third.
#[inline(always)]
pub fn halves(key: Key) -> (u64, u64) {
    (key as u64, (key >> 64) as u64)
}

/// The ids of one chunk of rows.
pub trait Ids: Send + Sync {
    fn key(&self, index: usize) -> Key;

    /// Bytes that sort as the ids do. Integers have none: their keys serve.
    fn bytes(&self, _index: usize) -> &[u8] {
        &[]
    }

    // The next two loop here so that a block of rows costs one dynamic call.

    /// Adds each index whose key differs from the one before. Returns whether all of those rise.
    fn changes(&self, indices: Range<usize>, changes: &mut Vec<u32>) -> bool {
        let (mut before, mut rising) = (self.key(indices.start), true);
        for index in indices {
            let key = self.key(index);
            if key != before {
                changes.push(index as u32);
                rising &= key > before;
                before = key;
            }
        }
        rising
    }

    /// Writes the indices whose keys are in `range` to `selected`, and returns how many there are.
    fn select(&self, indices: Range<usize>, range: KeyRange, selected: &mut Selection) -> usize {
        let mut count = 0;
        // Without a branch: whether a row is in the range is as good as random.
        let mut offer = |index: usize, key: Key| {
            selected.keys[count % Selection::ROWS] = key;
            selected.indices[count % Selection::ROWS] = index as u32;
            count += usize::from(key.wrapping_sub(range.first) <= range.width);
        };
        // Four reads, then four writes: many servers hold a read until earlier writes have a place.
        let mut index = indices.start;
        while index + 4 <= indices.end {
            let keys =
                [self.key(index), self.key(index + 1), self.key(index + 2), self.key(index + 3)];
            for key in keys {
                offer(index, key);
                index += 1;
            }
        }
        (index..indices.end).for_each(|index| offer(index, self.key(index)));
        count
    }
}

/// The keys `first..=first + width`.
#[derive(Clone, Copy)]
pub struct KeyRange {
    pub first: Key,
    pub width: Key,
}

pub struct Selection {
    pub keys: [Key; Self::ROWS],
    pub indices: [u32; Self::ROWS],
}

impl Selection {
    /// The most rows to select from at a time: few enough to stay in the nearest cache.
    pub const ROWS: usize = 1024;
}

impl Default for Selection {
    fn default() -> Self {
        Self { keys: [0; Self::ROWS], indices: [0; Self::ROWS] }
    }
}

/// The ids in `columns`, and which rows lack one. No columns means a single track.
pub fn read_ids(columns: &[ArrayRef]) -> Result<(Box<dyn Ids>, Option<NullBuffer>)> {
    let columns = columns.iter().map(without_nan).collect::<Result<Vec<_>>>()?;
    let nulls = columns.iter().fold(None, |nulls: Option<NullBuffer>, column| {
        NullBuffer::union(nulls.as_ref(), column.logical_nulls().as_ref())
    });
    let ids = match &columns[..] {
        [] => Box::new(OneTrack),
        [column] => single(column)?,
        several => encoded(several)?,
    };
    Ok((ids, nulls))
}

/// A hash for each row that is the same throughout a track, and spreads tracks evenly.
pub fn track_hashes(ids: &RecordBatch) -> Result<UInt32Array> {
    let (keys, _) = read_ids(ids.columns())?;
    let hash = |index| xxh3_64(&keys.key(index).to_le_bytes()) as u32;
    Ok(UInt32Array::from_iter_values((0..ids.num_rows()).map(hash)))
}

/// pandas marks a missing id with NaN, even among whole numbers, and a missing day with NaT.
fn without_nan(column: &ArrayRef) -> Result<ArrayRef> {
    if matches!(column.data_type(), DataType::Timestamp(..)) {
        let ticks = cast(column, &DataType::Int64)?;
        let known = |ticks: i64| (ticks != NOT_A_TIME).then_some(ticks);
        return Ok(Arc::new(ticks.as_primitive::<Int64Type>().unary_opt::<_, Int64Type>(known)));
    }
    if !column.data_type().is_floating() {
        return Ok(column.clone());
    }
    let numbers = cast(column, &DataType::Float64)?;
    let numbers = numbers.as_primitive::<Float64Type>();
    // Adding zero makes one id of -0 and 0.
    Ok(Arc::new(numbers.unary_opt::<_, Float64Type>(|id| (!id.is_nan()).then_some(id + 0.0))))
}

fn single(column: &ArrayRef) -> Result<Box<dyn Ids>> {
    let array = column.as_ref();
    Ok(downcast_integer_array!(
        array => Box::new(Integers(array.values().clone())),
        DataType::Utf8 => Box::new(array.as_string::<i32>().clone()),
        DataType::LargeUtf8 => Box::new(array.as_string::<i64>().clone()),
        DataType::Utf8View => Box::new(array.as_string_view().clone()),
        DataType::Binary => Box::new(array.as_binary::<i32>().clone()),
        DataType::LargeBinary => Box::new(array.as_binary::<i64>().clone()),
        DataType::BinaryView => Box::new(array.as_binary_view().clone()),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => Box::new(Coded {
                codes: array.keys().clone(),
                count: array.values().len(),
                values: single(array.values())?,
            }),
            _ => unreachable!("the type is a dictionary"),
        ),
        _ => encoded(std::slice::from_ref(column))?,
    ))
}

/// Composite ids and rare types, as bytes that sort as the values do.
fn encoded(columns: &[ArrayRef]) -> Result<Box<dyn Ids>> {
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    let rows = RowConverter::new(fields.collect())?.convert_columns(columns)?;
    Ok(Box::new(rows.try_into_binary()?))
}

/// The key of `buffer[range]`. Reading a fixed 16 bytes and masking beats copying a few.
#[inline(always)]
fn key_of(buffer: &[u8], range: Range<usize>) -> Key {
    let length = range.end.wrapping_sub(range.start);
    match (TEXT_MASKS.get(length), buffer.get(range.start..range.start.wrapping_add(16))) {
        (Some(mask), Some(window)) => {
            Key::from_be_bytes(window.try_into().expect("16 bytes")) & mask | length as Key
        }
        _ => long_or_last_key(&buffer[range]),
    }
}

#[inline(never)]
fn long_or_last_key(id: &[u8]) -> Key {
    if id.len() > LONGEST_WHOLE {
        return xxh3_128(id) | HASHED | 1 << 127;
    }
    let mut padded = [0; 16];
    padded[..id.len()].copy_from_slice(id);
    Key::from_be_bytes(padded) | id.len() as Key
}

struct OneTrack;

impl Ids for OneTrack {
    fn key(&self, _: usize) -> Key {
        0
    }
}

impl<T: ByteArrayType> Ids for GenericByteArray<T> {
    #[inline(always)]
    fn key(&self, index: usize) -> Key {
        let offsets = self.value_offsets();
        key_of(self.value_data(), offsets[index].as_usize()..offsets[index + 1].as_usize())
    }

    fn bytes(&self, index: usize) -> &[u8] {
        self.value(index).as_ref()
    }
}

impl<T: ByteViewType> Ids for GenericByteViewArray<T> {
    #[inline(always)]
    fn key(&self, index: usize) -> Key {
        // A view is a length of four bytes, then a short value itself, padded with zeros.
        const LONGEST_INLINE: u32 = 12;
        let view = self.views()[index];
        if view as u32 <= LONGEST_INLINE {
            return (view >> 32).swap_bytes() | Key::from(view as u32);
        }
        if self.is_null(index) {
            return 0;
        }
        let view = arrow_data::ByteView::from(view);
        let start = view.offset as usize;
        let buffer = &self.data_buffers()[view.buffer_index as usize];
        key_of(buffer, start..start + view.length as usize)
    }

    fn bytes(&self, index: usize) -> &[u8] {
        self.value(index).as_ref()
    }
}

/// A dictionary's rows go by their values, since each chunk may have its own codes.
struct Coded<K: ArrowDictionaryKeyType> {
    codes: PrimitiveArray<K>,
    values: Box<dyn Ids>,
    count: usize,
}

impl<K: ArrowDictionaryKeyType> Ids for Coded<K> {
    #[inline(always)]
    fn key(&self, index: usize) -> Key {
        // The code of a null can be anything.
        let code = self.codes.values()[index].as_usize();
        if code < self.count { self.values.key(code) } else { 0 }
    }

    fn bytes(&self, index: usize) -> &[u8] {
        self.values.bytes(self.codes.values()[index].as_usize())
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{LargeStringArray, StringViewArray};

    use super::*;

    fn keys(ids: impl Ids + Array) -> Vec<Key> {
        (0..ids.len()).map(|index| ids.key(index)).collect()
    }

    #[test]
    fn every_text_type_gives_the_same_distinct_keys() {
        let texts =
            ["", "\0", "a", "a\0", "ab", "twelve bytes", "thirteen byte", "fifteen  bytes!"];
        let long = ["sixteen  bytes!!", "sixteen  bytes!?"];
        let all = [&texts[..], &long].concat();
        let plain = keys(LargeStringArray::from(all.clone()));
        assert_eq!(plain, keys(StringViewArray::from(all.clone())));
        for (a, b) in (0..all.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            assert_ne!(plain[a], plain[b]);
            if a < texts.len() {
                assert_eq!(plain[a].cmp(&plain[b]), all[a].cmp(all[b]));
            }
        }
    }
}
