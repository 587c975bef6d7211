// The sorted order of a table's rows, which every replicate then reads.
//
// ascending[column, length] holds the values and order[column, length] their rows. Past a
// column's values, the host has filled them with NaN and with a row whose weight is always 0.

// Each value finds its place in the sorted column. Ties take theirs in any order, which no
// statistic can see. That spares the sort from carrying row numbers.
template <class T>
__global__ void place_rows(SEGMENTS_PARAMETERS(T), const T* __restrict__ sorted, i64 length,
                           u32* ties, double* ascending, u32* order) {
  i64 column = thread_index() / rows, row = thread_index() % rows;
  double value = column < columns ? widen(SEGMENTS(T).at(0, row, column)) : not_a_number();
  i64 place = value == value ? count_below(sorted + column * rows, 0, rows, value) : -1;
  place += lanes_count(ties, place < 0 ? -1 : column * rows + place);
  if (value != value) return;
  ascending[column * length + place] = value;
  order[column * length + place] = row;
}

// Writes one table's share of two pooled tables. The second's ties go after the first's.
__global__ void place_in_pool(const double* __restrict__ table, const u32* __restrict__ table_order,
                              i64 table_length, const double* __restrict__ other, i64 other_length,
                              i64 first_row, i64 columns, i64 length, double* ascending,
                              u32* order) {
  i64 column = thread_index() / table_length, place = thread_index() % table_length;
  if (column >= columns) return;
  double value = table[thread_index()];
  if (value != value) return;
  other += column * other_length;
  place += first_row ? count_up_to(other, 0, other_length, value)
                     : count_below(other, 0, other_length, value);
  ascending[column * length + place] = value;
  order[column * length + place] = first_row + table_order[thread_index()];
}

// cuts[i] is the number of values at or under edges[i], in the column that the edge belongs to.
__global__ void find_cuts(const double* __restrict__ ascending, i64 length,
                          const double* __restrict__ edges, const i64* __restrict__ edge_columns,
                          i64 edge_total, u32* cuts) {
  i64 i = thread_index();
  if (i < edge_total) cuts[i] = count_up_to(ascending + edge_columns[i] * length, 0, length, edges[i]);
}
