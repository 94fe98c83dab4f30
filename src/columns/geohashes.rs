//! Columns of geohashes: as text, or as integers with their number of bits.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt8Type};
use arrow_array::{
    Array, ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch, StringViewArray,
    UInt8Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use fearless_simd::{Level, dispatch};
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::space::geohash::{BITS_PER_CHARACTER, Cell};
use crate::space::{Point, Space};

/// One step of a conversion, from a few columns to a few. A null gives nulls.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GeohashStep {
    /// Longitudes and latitudes to cells.
    Encode {
        bits: u8,
    },
    /// Text to cells: a column of codes, and one of bits.
    Parse,
    /// Cells to text.
    Label,
    /// Cells to text as Polars holds it. Any label fits in its view.
    View,
    /// Cells to west, south, east and north.
    Bounds,
    Neighbor {
        east: i8,
        north: i8,
    },
}

pub fn convert_geohashes(batch: &RecordBatch, steps: &[GeohashStep]) -> Result<Vec<ArrayRef>> {
    steps.iter().try_fold(batch.columns().to_vec(), |columns, step| match (*step, &columns[..]) {
        (GeohashStep::Encode { bits }, [lons, lats]) => encode(lons, lats, bits),
        (GeohashStep::Parse, [texts]) => parse(texts),
        (step, [codes, bits]) => {
            let (codes, bits) =
                (codes.as_primitive::<Int64Type>(), bits.as_primitive::<UInt8Type>());
            Ok(from_cells(codes, bits, step))
        }
        _ => Err(Error::Input("these columns are no geohashes".into())),
    })
}

fn encode(lons: &dyn Array, lats: &dyn Array, bits: u8) -> Result<Vec<ArrayRef>> {
    let (lons, lats) = (cast(lons, &DataType::Float64)?, cast(lats, &DataType::Float64)?);
    let mut nulls = NullBuffer::union(lons.nulls(), lats.nulls());
    let [lons, lats] = [&lons, &lats].map(|axis| &axis.as_primitive::<Float64Type>().values()[..]);
    let limits = Space::Sphere.limits();
    let is_on_map = |x: f64, y: f64| (x.abs() <= limits.x) & (y.abs() <= limits.y);
    let (mut codes, mut all_on_map) = (vec![0; lons.len()], true);
    dispatch!(Level::new(), _ => {
        for ((code, &x), &y) in codes.iter_mut().zip(lons).zip(lats) {
            *code = Cell::of(Point { x, y }, bits).code as i64;
            all_on_map &= is_on_map(x, y);
        }
    });
    if !all_on_map {
        let known = BooleanBuffer::collect_bool(lons.len(), |i| !(lons[i] + lats[i]).is_nan());
        nulls = NullBuffer::union(nulls.as_ref(), Some(&known.into()));
        let is_known = |index: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
        if let Some(index) = (0..lons.len()).find(|&i| is_known(i) && !is_on_map(lons[i], lats[i]))
        {
            return Err(Error::Input(format!(
                "lon {}, lat {} is off the map: give degrees, and check that they are not swapped",
                lons[index], lats[index]
            )));
        }
    }
    let bits = UInt8Array::from(vec![bits; codes.len()]);
    Ok(vec![Arc::new(Int64Array::new(codes.into(), nulls)), Arc::new(bits)])
}

fn parse(texts: &dyn Array) -> Result<Vec<ArrayRef>> {
    let texts = cast(texts, &DataType::LargeUtf8)?;
    let cell = |text: Option<&str>| match text.map(|text| (text, Cell::parse(text))) {
        None => Ok((0, 1)),
        Some((_, Some(cell))) => Ok((cell.code as i64, cell.bits)),
        Some((text, None)) => Err(Error::Input(format!(
            "{:?} is not a geohash: use 1 to 12 digits and letters, without a, i, l and o",
            text.chars().take(40).collect::<String>()
        ))),
    };
    let (codes, bits): (Vec<i64>, Vec<u8>) =
        texts.as_string::<i64>().iter().map(cell).collect::<Result<_>>()?;
    let codes = Int64Array::new(codes.into(), texts.nulls().cloned());
    Ok(vec![Arc::new(codes), Arc::new(UInt8Array::from(bits))])
}

fn from_cells(codes: &Int64Array, bits: &UInt8Array, step: GeohashStep) -> Vec<ArrayRef> {
    let cell =
        |index: usize| Cell { code: codes.values()[index] as u64, bits: bits.values()[index] };
    let (indices, nulls) = (0..codes.len(), codes.nulls().cloned());
    match step {
        GeohashStep::Neighbor { east, north } => {
            let beside =
                indices.map(|i| cell(i).neighbor(east, north).filter(|_| codes.is_valid(i)));
            let codes: Int64Array = beside.map(|cell| cell.map(|cell| cell.code as i64)).collect();
            vec![Arc::new(codes), Arc::new(bits.clone())]
        }
        GeohashStep::Bounds => {
            let corners =
                indices.map(cell).map(|c| (c.south_west(), c.south_west() + Cell::size(c.bits)));
            let sides: Vec<[f64; 4]> =
                corners.map(|(low, high)| [low.x, low.y, high.x, high.y]).collect();
            let side = |side: usize| {
                Float64Array::new(sides.iter().map(|all| all[side]).collect(), nulls.clone())
            };
            (0..4).map(|number| Arc::new(side(number)) as ArrayRef).collect()
        }
        GeohashStep::View => {
            let view = |cell: Cell| {
                let mut view = [0; 16];
                view[0] = cell.bits / BITS_PER_CHARACTER;
                view[4..].copy_from_slice(&cell.characters());
                u128::from_le_bytes(view) & u128::MAX >> (96 - 8 * view[0])
            };
            let views = indices.map(cell).map(view).collect();
            // SAFETY: each view is a length of at most 12, that much ASCII, and zeros.
            vec![Arc::new(unsafe {
                StringViewArray::new_unchecked(views, Vec::new().into(), nulls)
            })]
        }
        _ => vec![Arc::new(labels(codes.len(), cell, nulls))],
    }
}

pub fn labels(
    count: usize,
    cell: impl Fn(usize) -> Cell,
    nulls: Option<NullBuffer>,
) -> LargeStringArray {
    // Two loops, so that neither branches on the nulls.
    let (mut offsets, mut end) = (Vec::with_capacity(count + 1), 0);
    offsets.push(0);
    offsets.extend((0..count).map(|index| {
        let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
        end += i64::from(is_present) * i64::from(cell(index).bits / BITS_PER_CHARACTER);
        end
    }));
    let mut text = Vec::with_capacity(end as usize + 12);
    let write = |index| cell(index).write_label(&mut text);
    match &nulls {
        Some(nulls) => nulls.valid_indices().for_each(write),
        None => (0..count).for_each(write),
    }
    // SAFETY: the offsets only rise, to the length of the text, and all of it is ASCII.
    unsafe {
        LargeStringArray::new_unchecked(
            OffsetBuffer::new_unchecked(offsets.into()),
            text.into(),
            nulls,
        )
    }
}
