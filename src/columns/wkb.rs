//! Well-known binary: points in, lines and hulls out.

use arrow_array::cast::AsArray;
use arrow_array::{Array, Float64Array, LargeBinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use geo_traits::{CoordTrait, GeometryTrait, GeometryType, PointTrait};

use crate::error::{Error, Result};
use crate::space::Point;

/// The x and the y of each point: NaN for a null or an empty one.
pub fn wkb_points(column: &dyn Array) -> Result<(Float64Array, Float64Array)> {
    let shapes = cast(column, &DataType::BinaryView)?;
    let (xs, ys): (Vec<f64>, Vec<f64>) = shapes
        .as_binary_view()
        .iter()
        .map(|shape| {
            Ok(shape.map(read_point).transpose()?.flatten().unwrap_or((f64::NAN, f64::NAN)))
        })
        .collect::<Result<_>>()?;
    Ok((xs.into(), ys.into()))
}

fn read_point(bytes: &[u8]) -> Result<Option<(f64, f64)>> {
    // Four coordinates and a system's code. Nothing longer is parsed, however deeply it nests.
    const LONGEST_POINT: usize = 41;
    if bytes.len() <= LONGEST_POINT
        && let Ok(shape) = ::wkb::reader::read_wkb(bytes)
        && let GeometryType::Point(point) = shape.as_type()
    {
        return Ok(point.coord().map(|coord| coord.x_y()));
    }
    Err(Error::Input(
        "the geometry column holds something other than points: keep only the points, or set \
         x_field and y_field"
            .into(),
    ))
}

pub fn wkb_lines(lines: &[Vec<Point>], nulls: Option<NullBuffer>) -> LargeBinaryArray {
    const LITTLE_ENDIAN_LINE: [u8; 5] = [1, 2, 0, 0, 0];
    let offsets = OffsetBuffer::<i64>::from_lengths(lines.iter().map(|line| 9 + 16 * line.len()));
    let mut bytes = Vec::with_capacity(offsets[lines.len()] as usize);
    for line in lines {
        bytes.extend(LITTLE_ENDIAN_LINE);
        bytes.extend((line.len() as u32).to_le_bytes());
        bytes.extend(line.iter().flat_map(|point| [point.x, point.y]).flat_map(f64::to_le_bytes));
    }
    LargeBinaryArray::new(offsets, bytes.into(), nulls)
}

pub fn wkb_hulls(hulls: &[Vec<Point>]) -> LargeBinaryArray {
    LargeBinaryArray::from_iter_values(hulls.iter().map(|hull| {
        // The kind of shape, then how many rings and points it has, where it must say.
        let (header, closing): (&[u32], _) = match hull.len() {
            1 => (&[1], None),
            2 => (&[2, 2], None),
            corners => (&[3, 1, corners as u32 + 1], hull.first()),
        };
        let numbers = hull.iter().chain(closing).flat_map(|point| [point.x, point.y]);
        let header = header.iter().flat_map(|number| number.to_le_bytes());
        Vec::from_iter([1].into_iter().chain(header).chain(numbers.flat_map(f64::to_le_bytes)))
    }))
}
