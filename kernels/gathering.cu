// Makes a block from another's cells, as code/grids/gathering.py describes it.

// One thread a cell of lines[table, line, place]. sources[table, line] holds where the line's rows
// start in `order`, how many they are, and its column. Rows are numbered through all the tables.
template <class T>
__global__ void gather_rows(SEGMENTS_PARAMETERS(T), const i64* __restrict__ order, i64 has_order,
                            const i64* __restrict__ sources, const double* __restrict__ origins,
                            i64 tables, i64 width, i64 height, double* lines) {
  const i64 line = thread_index() / height, place = thread_index() % height, table = line / width;
  if (table >= tables) return;
  const i64 start = sources[3 * line], size = sources[3 * line + 1], column = sources[3 * line + 2];
  double value = not_a_number();
  if (place < size) {
    const i64 row = has_order ? order[start + place] : start + place;
    value = widen(SEGMENTS(T).at(table, row - table * rows, column)) - origins[line % width];
  }
  lines[thread_index()] = value;
}
