"""Keeps a text file's cells, which arrive by rows, to hand them out by columns."""

import pyarrow as pa

from samedist.core.disk_list import DiskList


class ColumnStore:
    """A store of cells that moves them to disk, by column, whenever they pass `room` bytes."""

    def __init__(self, width: int, room: int) -> None:
        self.width, self.rows = width, 0
        self._room = room
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._spilled: DiskList[pa.ChunkedArray] | None = None
        self._last_rows: pa.Table = None

    def add(self, batch: pa.RecordBatch) -> None:
        if self._held and self._held_bytes > self._room:
            self._spill()
        self.rows += len(batch)
        self._held.append(batch)
        self._held_bytes += batch.get_total_buffer_size()

    def finish(self) -> None:
        self._last_rows = pa.Table.from_batches(self._held)

    def column(self, j: int) -> pa.ChunkedArray:
        last = self._last_rows.column(j)
        if self._spilled is None:
            return last
        pieces = [self._spilled[k] for k in range(j, len(self._spilled), self.width)]
        return pa.chunked_array([chunk for piece in (*pieces, last) for chunk in piece.chunks])

    def cell(self, row: int, j: int) -> str:
        from_end = self.rows - row
        column = self._last_rows.column(j) if from_end <= len(self._last_rows) else self.column(j)
        return column[-from_end].as_py() or ""

    def _spill(self) -> None:
        if self._spilled is None:
            self._spilled = DiskList()
        for column in pa.Table.from_batches(self._held).itercolumns():
            self._spilled.append(pa.table([column], [""]).combine_chunks().column(0))
        self._held, self._held_bytes = [], 0
