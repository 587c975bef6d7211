// Cuts sorted[column, rows] into bins, where it lies. `bins_of` in code/grids/bins.py is the twin.

__device__ inline double just_under(double value) {
  // -0 has no key of its own.
  return value == -infinity() ? value : from_key<double>(to_key(value) - 1 - (value == 0));
}

struct BinPlan {
  double first, stop;  // the ranks of the finite values
  double lo, hi, bins, by_count;
};

// Edge k before noise is allowed for. The first lies under the range.
template <class T> __device__ inline double plain_edge(const T* sorted, const BinPlan& plan, i64 k) {
  const i64 bins = plan.bins;
  if (k <= 0) return just_under(plan.lo);
  if (k >= bins) return plan.hi;
  if (plan.by_count)
    return widen(sorted[(i64)plan.first + (k * (i64)(plan.stop - plan.first) + bins - 1) / bins - 1]);
  const double scale = (plan.hi - plan.lo) * bins < infinity() ? 1 : 1024;
  const double edge = (plan.lo / scale + (plan.hi / scale - plan.lo / scale) * k / bins) * scale;
  return lesser(greater(edge, plan.lo), plan.hi);
}

// Fills edges[column, width], which end in +inf, their counts, and how many edges each column has
// once equal ones have merged. One warp a column, and one lane an edge.
template <class T>
__global__ void cut_bins(const T* __restrict__ sorted, i64 rows, const double* __restrict__ plans,
                         i64 columns, i64 width, double* edges, u32* cumulative, u32* sizes) {
  const i64 column = warp_index();
  if (column >= columns) return;
  sorted += column * rows, edges += column * width, cumulative += column * width;
  const BinPlan plan = ((const BinPlan*)plans)[column];
  const i64 count = count_up_to(sorted, 0, rows, infinity());
  double highest = -infinity();
  u32 size = 0;
  for (i64 first = 0; first <= (i64)plan.bins; first += WARP) {
    const i64 k = first + lane_index();
    double edge = plain_edge(sorted, plan, k);
    const bool is_kept = k == 0 || edge != plain_edge(sorted, plan, k - 1);

    // It moves just off the nearest values, and never under an earlier edge.
    i64 up_to = count_up_to(sorted, 0, count, edge);
    if (up_to < count) edge = lesser(edge, just_under(least_equal(widen(sorted[up_to]))));
    if (up_to > 0) edge = greater(edge, greatest_equal(widen(sorted[up_to - 1])));
    edge = greater(edge, highest);
    for (int step = 1; step < WARP; step *= 2) {
      const double earlier = __shfl_up_sync(FULL_WARP, edge, step);
      if (lane_index() >= step) edge = greater(edge, earlier);
    }
    highest = __shfl_sync(FULL_WARP, edge, WARP - 1);
    if (up_to < count && widen(sorted[up_to]) <= edge) up_to = count_up_to(sorted, up_to, count, edge);

    const u32 place = size + lanes_running_sum(is_kept);
    if (is_kept) edges[place - 1] = edge, cumulative[place - 1] = up_to;
    size = __shfl_sync(FULL_WARP, place, WARP - 1);
  }
  for (i64 i = size + lane_index(); i < width; i += WARP) edges[i] = infinity(), cumulative[i] = count;
  if (lane_index() == 0) sizes[column] = size;
}

// Fills the two arrays of `Tails`: the twin of `tails_of` in code/grids/shares.py. A thread takes one
// bound. `numbers` is each column's count of values, or 0 for labels. `under` has a spare cut.
template <class T>
__global__ void cut_tails(const T* __restrict__ sorted, i64 rows, const i64* __restrict__ numbers,
                          i64 columns, const double* __restrict__ shares, i64 share_count,
                          double* bounds, u32* under) {
  const i64 width = 2 + 2 * share_count, column = thread_index() / width, cut = thread_index() % width - 2;
  if (column >= columns) return;
  sorted += column * rows;
  const bool frames_range = cut < 0, is_high = frames_range ? cut == -1 : cut >= share_count;
  const i64 count = count_up_to(sorted, 0, rows, infinity());
  const i64 size = frames_range ? 0 : numbers[column] * shares[cut % share_count];
  const double value = widen(sorted[is_high ? count - 1 - size : size]);
  const double bound = is_high ? greatest_equal(value) : just_under(least_equal(value));
  if (frames_range) {
    bounds[thread_index()] = is_high || value > -infinity() ? bound : not_a_number();
    return;
  }
  const i64 up_to = count_up_to(sorted, 0, count, bound);
  const bool is_cut = size >= FEWEST_IN_A_TAIL && up_to > 0 && up_to < count && value > -infinity();
  bounds[thread_index()] = is_cut ? bound : not_a_number();
  under[column * (width - 1) + cut] = is_cut ? up_to : 0;
}
