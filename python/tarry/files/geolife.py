"""GeoLife's .plt files: six lines of preamble, then rows with no header."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tarry.files.settings import Settings
from tarry.files.sources import Source
from tarry.files.tracks import as_one_track

_NUMBERS = ("lat", "lon", "zero", "feet", "days")
_TYPES = dict.fromkeys(_NUMBERS, pa.float64()) | dict.fromkeys(("date", "time"), pa.string())
_NO_ALTITUDE = -777
_METRES_PER_FOOT = 0.3048


def read_plt(source: Source, settings: Settings) -> pa.Table:
    content = source.read()
    # pyarrow refuses a file with nothing after the lines that it skips.
    rows = pyarrow.csv.read_csv(
        pa.BufferReader(content + b"\n\n"),
        pyarrow.csv.ReadOptions(
            column_names=list(_TYPES), skip_rows=0 if content[:1] in b"-0123456789" else 6
        ),
        convert_options=pyarrow.csv.ConvertOptions(column_types=_TYPES),
    )
    feet = pc.if_else(pc.equal(rows["feet"], _NO_ALTITUDE), None, rows["feet"])
    table = pa.table(
        {
            "timestamp": pc.binary_join_element_wise(rows["date"], "T", rows["time"], "Z", ""),
            "lon": rows["lon"],
            "lat": rows["lat"],
            "elevation": pc.multiply(feet, _METRES_PER_FOOT),
        }
    )
    # The data set has a folder for each person, and in it a file for each outing.
    folder = source.path.absolute().parent
    if folder.name != "Trajectory":
        return as_one_track(table)
    return table.add_column(0, "user_id", pa.repeat(folder.parent.name, len(table)))
