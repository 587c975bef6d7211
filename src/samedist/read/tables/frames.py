"""Opens frames, dicts and arrays that are already in memory."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array, DeviceArray, on_gpu
from samedist.core.errors import InputError, quoted
from samedist.read.table import Stack, Table, check_shape, reading

_MISSING_OBJECTS = {"None", "nan", "NaN", "NaT", "<NA>", "--"}


def is_scalar(value: Any) -> bool:
    if isinstance(value, str | bytes | np.generic):
        return True
    return not (is_lazy(value) or hasattr(value, "__len__") or hasattr(value, "__arrow_c_stream__"))


def is_column(value: Any) -> bool:
    if isinstance(value, list | tuple | range):
        return not len(value) or is_scalar(value[0])
    return isinstance(value, pa.Array | pa.ChunkedArray) or len(getattr(value, "shape", ())) == 1


def is_frame(value: Any) -> bool:
    if is_lazy(value):
        return True
    return not is_column(value) and (hasattr(value, "__arrow_c_stream__") or is_of("pandas", value))


def is_lazy(value: Any) -> bool:
    """Tell whether it is a polars LazyFrame or a PyArrow dataset, which is read when opened."""
    if hasattr(type(value), "collect"):
        return is_of("polars", value)
    return hasattr(type(value), "to_table") and is_of("pyarrow", value)


def is_of(library: str, value: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def drained(value: Any, label: str) -> Any:
    """Return a stream as an Arrow table, since it may be read only once, or only on this thread."""
    if not hasattr(value, "__arrow_c_stream__") or isinstance(value, pa.Table | pa.RecordBatch):
        return value
    if is_of("pandas", value) or is_of("polars", value) or is_column(value):
        return value
    with reading(label, "a table", Exception):  # any library's
        return pa.table(value)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "__dlpack__") and not is_frame(value)


def open_object(value: Any, label: str) -> Table | Stack:
    if is_lazy(value):
        with reading(label, "a table", Exception):  # its query may fail in any way
            value = value.collect() if is_of("polars", value) else value.to_table()
    with reading(label, "a table"):
        if isinstance(value, Mapping):
            return _from_dict(value, label)
        if is_frame(value):
            if is_of("polars", value):  # column by column, as Arrow lacks some of its types
                return _from_dict(value.to_dict(), label)
            if is_of("pandas", value):
                return _from_pandas(value, label)
            return arrow_table(value if isinstance(value, pa.Table) else pa.table(value), label)
        if is_array(value):
            return from_array(value, label)
        if is_column(value):
            column = to_arrow(value)
            return Table(label, ["0"], len(column), lambda _: column, named=False, flat=True)
        if isinstance(value, list | tuple):
            return _from_rows(value, label)
    raise InputError(
        f"{label} is of type {type(value).__name__}, which is not a table. "
        "Give a path, a frame, a dict of columns or an array."
    )


def arrow_table(table: pa.Table, label: str) -> Table:
    schema = table.schema
    index = index_columns(schema)
    return Table(label, schema.names, len(table), table.column, index=index, schema=schema)


def index_columns(schema: pa.Schema) -> frozenset[int]:
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    return frozenset(j for j, name in enumerate(schema.names) if name in index)


def from_array(array: Any, label: str) -> Table | Stack:
    if not on_gpu(array):
        array = np.asanyarray(array.detach() if hasattr(array, "detach") else array)
        if array.dtype.names:
            return _from_dict({name: array[name] for name in array.dtype.names}, label)
        if not isinstance(array, np.ma.MaskedArray):
            array = np.asarray(array)
    dimensions = len(array.shape)
    if not 1 <= dimensions <= 3:
        raise InputError(f"{label} has {dimensions} dimensions; an array of tables has 1 to 3.")
    if dimensions == 1:
        return Stack(array[None, :, None], many=False, flat=True)
    return Stack(array) if dimensions == 3 else Stack(array[None], many=False)


def table_of(
    values: Array | DeviceArray,
    names: list[str] | None,
    label: str,
    flat: bool = False,
    to_host: Callable[[DeviceArray], Array] = np.asanyarray,
) -> Table:
    """Return the table of an array [row, column]. A column leaves a GPU only when it is read."""
    rows, columns = values.shape
    check_shape(label, rows, columns)
    return Table(
        label,
        names or [str(j) for j in range(columns)],
        rows,
        lambda j: to_arrow(to_host(values[:, j])),
        named=names is not None,
        flat=flat,
    )


def to_arrow(values: Any) -> pa.ChunkedArray:
    """Convert one column. What Arrow cannot give one type becomes text, read like a file's."""
    if isinstance(values, pa.ChunkedArray):
        return values
    if hasattr(values, "__arrow_c_stream__") and not is_of("pandas", values):
        is_too_wide = str(getattr(values, "dtype", "")) in ("Int128", "UInt128")  # of Polars
        return pa.chunked_array(values.cast(str) if is_too_wide else values)
    if is_array(values):
        values = _portable(np.asanyarray(values))
    try:
        # NaN among floats counts as missing anyway, so Arrow need not look for it.
        is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
        column = pa.array(values, from_pandas=not is_floats)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        # Arrow would cut the time off datetimes that stand among dates.
        truncated = pa.types.is_date(kind) and datetime.datetime in set(map(type, values))
        if not truncated and not isinstance(kind, pa.BaseExtensionType):
            return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError, OverflowError):
        pass
    texts = [
        None if not isinstance(cell, str) and str(cell) in _MISSING_OBJECTS else str(cell)
        for cell in values
    ]
    return pa.chunked_array([texts], pa.large_string())


def _portable(values: Array) -> Array:
    """Return the values in a form that Arrow takes."""
    dtype = values.dtype.newbyteorder("=") if not values.dtype.isnative else values.dtype
    if dtype.kind in "mM" and np.datetime_data(dtype)[0] in ("Y", "M", "W", "D", "h", "m"):
        dtype = np.dtype(f"{dtype.kind}8[s]")
    elif dtype.kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    # NumPy gathers a strided column faster than Arrow, and without holding the GIL.
    return values.astype(dtype, order="C", copy=False)


def _from_dict(columns: Mapping[Any, Any], label: str) -> Table:
    values = list(columns.values())
    for name, column in columns.items():
        if not is_column(column):
            raise InputError(f"{label}: column {quoted(str(name))} is not a 1-D sequence.")
        if len(column) != len(values[0]):
            raise InputError(
                f"{label}: column {quoted(str(name))} has {len(column):,} values, "
                f"but the first has {len(values[0]):,}."
            )
    rows = len(values[0]) if values else 0
    return Table(label, [str(name) for name in columns], rows, lambda j: to_arrow(values[j]))


def _from_pandas(frame: Any, label: str) -> Table:
    """Open a frame column by column, so that an odd column or index costs only itself."""
    names = [str(name) for name in frame.columns]
    width = len(frame.columns)
    columns = [series for _, series in frame.items()]
    levels = [name for name in frame.index.names if name is not None and str(name) not in names]
    columns += [frame.index.get_level_values(name) for name in levels]
    index = frozenset(range(width, len(columns)))
    return Table(
        label,
        names + list(map(str, levels)),
        len(frame),
        lambda j: to_arrow(columns[j]),
        index=index,
    )


def _from_rows(rows: Sequence[Any], label: str) -> Table:
    if not all(is_column(row) and len(row) == len(rows[0]) for row in rows):
        raise InputError(f"{label} is a list, but not of rows that all have the same length.")
    return table_of(np.array(rows, dtype=object), None, label)
