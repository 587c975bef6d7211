// Counts by unit, in one table. code/unit_rows.py says how its rows are arranged.
// A thread walks the rows of one unit in one column.
//
// Uses: codes.cu

struct UnitRows {
  const u32* order;
  const i64 *starts, *spans;

  // Calls `visit` with each row of a column's k-th unit. Past its last unit, there is none.
  template <class Visit> __device__ void each_row(i64 column, i64 k, Visit visit) const {
    const i64 unit = spans[2 * column] + k;
    if (unit >= spans[2 * column + 1]) return;
    for (i64 i = starts[unit]; i < starts[unit + 1]; ++i) visit(order[i]);
  }
};

// `most_units` is a multiple of the warp's size, so a warp stays in one column.
#define UNITS_PARAMETERS \
  const u32 *__restrict__ order, const i64 *__restrict__ starts, const i64 *__restrict__ spans, i64 most_units
#define UNITS UnitRows{order, starts, spans}

__device__ inline void count_votes(u32* counter, bool vote) {
  const u32 votes = __ballot_sync(FULL_WARP, vote);
  if (votes && lane_index() == 0) atomicAdd(counter, (u32)__popc(votes));
}

// counts[column] holds the units with a value, those with several, and then those that reach
// limits[column, limit, end].
template <class T>
__global__ void count_units(SEGMENTS_PARAMETERS(T), UNITS_PARAMETERS, const double* __restrict__ limits,
                            i64 limit_count, u32* counts) {
  const i64 column = thread_index() / most_units;
  if (column >= columns) return;
  const Segments<T> table = SEGMENTS(T);
  double low = infinity(), high = -infinity();
  UNITS.each_row(column, thread_index() % most_units, [&](u32 row) {
    const double value = widen(table.at(0, row, column));
    low = lesser(low, value);
    high = greater(high, value);
  });
  const bool has_value = low <= high;
  limits += column * 2 * limit_count;
  counts += column * (2 + 2 * limit_count);
  count_votes(counts, has_value);
  count_votes(counts + 1, high > greatest_equal(low));
  for (i64 k = 0; k < 2 * limit_count; k += 2) {
    count_votes(counts + k + 2, has_value && low <= limits[k]);
    count_votes(counts + k + 3, has_value && high >= limits[k + 1]);
  }
}

// A label is known by its first place in its sorted column. Each cell's key is that place over its
// unit, as the bits of a double, so that the keys can be sorted like values.
template <class T>
__global__ void key_labels_by_unit(SEGMENTS_PARAMETERS(T), UNITS_PARAMETERS,
                                   const i64* __restrict__ chosen, i64 chosen_count,
                                   const T* __restrict__ sorted, double* keys) {
  const i64 which = thread_index() / most_units, unit = thread_index() % most_units;
  if (which >= chosen_count) return;
  const Segments<T> table = SEGMENTS(T);
  UNITS.each_row(chosen[which], unit, [&](u32 row) {
    const double label = widen(table.at(0, row, chosen[which]));
    if (label != label) return;
    const i64 place = count_below(sorted + which * rows, 0, rows, label);
    keys[which * rows + row] = __longlong_as_double(place << 32 | unit);
  });
}

// Counts each label's distinct keys into holders[column, its place], and all labels into `labels`.
__global__ void count_holders(const double* __restrict__ keys, i64 columns, i64 rows, u32* holders,
                              u32* labels) {
  const i64 i = thread_index(), row = i % rows;
  const bool is_key = i < columns * rows && keys[i] == keys[i];
  const i64 key = is_key ? __double_as_longlong(keys[i]) : 0, place = key >> 32;
  const bool is_new = is_key && (row == 0 || key != __double_as_longlong(keys[i - 1]));
  lanes_count(holders, is_new ? i - row + place : -1);
  count_votes(labels, is_key && place == row);
}

// Lists each label's column, value, rows and holders, in any order. It counts `labels` down to 0.
template <class T>
__global__ void list_holders(const T* __restrict__ sorted, i64 columns, i64 rows,
                             const u32* __restrict__ holders, const i64* __restrict__ chosen,
                             u32* labels, double* listed) {
  const i64 i = thread_index(), place = i % rows;
  if (i >= columns * rows || !holders[i]) return;
  const double label = widen(sorted[i]);
  listed += 4 * (i64)(atomicAdd(labels, ~0u) - 1);
  listed[0] = chosen[i / rows];
  listed[1] = label;
  listed[2] = count_up_to(sorted + i - place, place, rows, label) - place;
  listed[3] = holders[i];
}

// sums[column, part, cell] are as count/by_unit.py's `Steps.of` takes them. A warp sums the steps
// from one cell, in every `parts`-th run of 32 units, and always in the same order.
__global__ void sum_steps(const u8* __restrict__ cells, i64 columns, i64 pitch, UNITS_PARAMETERS,
                          const double* __restrict__ weights, i64 in_order, i64 parts, double* sums) {
  const i64 column = warp_index() / (parts * CELLS), part = warp_index() / CELLS % parts;
  const int from = warp_index() % CELLS;
  if (column >= columns) return;
  cells += column * pitch;
  const i64 first = spans[2 * column], units = spans[2 * column + 1] - first;
  constexpr int SUMS = CELLS + 3;
  double totals[SUMS] = {};
  for (i64 k = part * WARP + lane_index(); k < units; k += parts * WARP) {
    u32 reached[CELLS] = {}, own_rows = 0, size = 0, repeats = 0;
    int previous = CELLS;
    UNITS.each_row(column, k, [&](u32 row) {
      const int cell = cells[row];
#pragma unroll
      for (int to = 0; to < CELLS; ++to) reached[to] += cell == to && (!in_order || previous == from);
      own_rows += cell == from;
      repeats += cell == previous;
      previous = cell;
      ++size;
    });
    const double weight = weights[first + k];
    double stays = in_order ? repeats : 0;
#pragma unroll
    for (int to = 0; to < CELLS; ++to) {
      const double count = reached[to];
      totals[to] += weight * (in_order ? count : own_rows * (count - (to == from)));
      if (!in_order) stays += count * (count - 1);
    }
    stays *= from == 0 ? weight : 0;
    totals[CELLS] += weight * own_rows;
    totals[CELLS + 1] += stays * stays;
    totals[CELLS + 2] += stays * size;
  }
#pragma unroll
  for (int k = 0; k < SUMS; ++k) {
    const double total = lanes_sum(totals[k]);
    if (lane_index() == 0) sums[warp_index() * SUMS + k] = total;
  }
}

// Codes an original's cells[column, row] from the cut that ends each, cuts[column, cell of values].
template <class T>
__global__ void cut_cells(SEGMENTS_PARAMETERS(T), const double* __restrict__ cuts, u8* cells) {
  const i64 column = thread_index() / rows;
  if (column >= columns) return;
  const double value = widen(SEGMENTS(T).at(0, thread_index() % rows, column));
  int cell = 0;
  for (int k = 0; k < CELLS - 1; ++k) cell += !(value <= cuts[column * (CELLS - 1) + k]);
  cells[thread_index()] = cell;
}

// least[column, unit] is infinite for a unit with only infinities, and NaN for one with no value.
template <class T>
__global__ void find_least_finite(SEGMENTS_PARAMETERS(T), UNITS_PARAMETERS, double* least) {
  const i64 column = thread_index() / most_units;
  if (column >= columns) return;
  const Segments<T> table = SEGMENTS(T);
  double low = not_a_number();
  UNITS.each_row(column, thread_index() % most_units, [&](u32 row) {
    const double value = widen(table.at(0, row, column));
    low = fmin(low, value == -infinity() ? infinity() : value);
  });
  least[thread_index()] = low;
}
