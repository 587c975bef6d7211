// Counts all pairs of columns, and reduces each pair's counts to its distance.
//
// Each cut between a column's cells becomes a bit mask over rows. A pair's cumulative counts are
// then the set bits that two masks share, with no histogram and no atomic for each row.
//
// Uses: codes.cu

constexpr int CUTS = CELLS - 1;

struct __align__(16) FourMasks {
  u32 bits[4];
};

// masks[candidate, word, column, cut]: which of 32 rows lie in a cell up to the cut.
__global__ void mask_cells(const u8* __restrict__ cells, i64 all_columns, const i64* __restrict__ group,
                           i64 columns, i64 words, i64 total, FourMasks* masks) {
  if (thread_index() >= total) return;
  const i64 column = thread_index() % columns, word = thread_index() / columns % words;
  const i64 candidate = thread_index() / columns / words;
  const FourMasks* source =
      (const FourMasks*)(cells + ((candidate * all_columns + group[column]) * words + word) * WARP);
  const FourMasks loaded[2] = {source[0], source[1]};
  FourMasks out[2] = {};
#pragma unroll
  for (int i = 0; i < WARP / 4; ++i)
#pragma unroll
    for (int cut = 0; cut < CUTS; ++cut) {
      // Each byte's top bit says whether its cell is up to the cut. A product gathers the four.
      u32 flags = (0x01010101u * (0x80 + cut) - loaded[i / 4].bits[i % 4]) >> 7 & 0x01010101u;
      out[cut / 4].bits[cut % 4] |= flags * 0x10204080u >> 28 << 4 * i;
    }
  masks[2 * thread_index()] = out[0], masks[2 * thread_index() + 1] = out[1];
}

// A column is also paired with itself, which gives its own cumulative counts.
__device__ inline i64 pair_index(i64 earlier, i64 later) { return later * (later + 1) / 2 + earlier; }

struct ColumnPair {
  i64 earlier, later;

  __device__ ColumnPair(i64 index) {
    later = (sqrtf(8.0f * index + 1) - 1) / 2;
    later += (pair_index(0, later + 1) <= index) - (pair_index(0, later) > index);
    earlier = index - pair_index(0, later);
  }
};

// Adds to counts[candidate, earlier's cut, later's cut, pair]. A thread takes a pair and some words.
__global__ void __launch_bounds__(256)
    count_pairs(const FourMasks* __restrict__ masks, i64 columns, i64 words, i64 tile_words,
                i64 total, u32* counts) {
  if (thread_index() >= total) return;
  const i64 pairs = pair_index(0, columns), tiles = (words + tile_words - 1) / tile_words;
  const i64 index = thread_index() % pairs, first_word = thread_index() / pairs % tiles * tile_words;
  const i64 candidate = thread_index() / pairs / tiles;
  const ColumnPair pair(index);
  masks += (candidate * words + first_word) * columns * 2;
  u32 sums[CUTS * CUTS] = {};
  for (int left = lesser(tile_words, words - first_word); left; --left, masks += columns * 2) {
    const FourMasks a[2] = {masks[2 * pair.earlier], masks[2 * pair.earlier + 1]};
    const FourMasks b[2] = {masks[2 * pair.later], masks[2 * pair.later + 1]};
#pragma unroll
    for (int i = 0; i < CUTS; ++i)
#pragma unroll
      for (int j = 0; j < CUTS; ++j)
        sums[i * CUTS + j] += __popc(a[i / 4].bits[i % 4] & b[j / 4].bits[j % 4]);
  }
  counts += candidate * CUTS * CUTS * pairs + index;
#pragma unroll
  for (int i = 0; i < CUTS * CUTS; ++i) atomicAdd(counts + i * pairs, sums[i]);
}

// A line of a pair's cumulative counts: the rows with a first cell up to the line's, by the
// second cell that they are up to.
struct Line {
  u32 up_to[CELLS];

  __device__ u32 in(int j) const { return up_to[j] - (j ? up_to[j - 1] : 0); }
  __device__ u32 all() const { return up_to[CUTS]; }
};

// One table's counts of one pair.
struct CountedPair {
  const u32 *both, *earlier;
  i64 pairs;
  Line last;

  __device__ CountedPair(const u32* counts, i64 pairs, u32 rows, ColumnPair pair)
      : both(counts + pair_index(pair.earlier, pair.later)),
        earlier(counts + pair_index(pair.earlier, pair.earlier)), pairs(pairs) {
    const u32* later = counts + pair_index(pair.later, pair.later);
#pragma unroll
    for (int j = 0; j < CELLS; ++j) last.up_to[j] = j < CUTS ? later[(j * CUTS + j) * pairs] : rows;
  }

  __device__ Line after(const Line&, int i) const {
    Line line = last;
    if (i == CUTS) return line;
#pragma unroll
    for (int j = 0; j < CUTS; ++j) line.up_to[j] = both[(i * CUTS + j) * pairs];
    line.up_to[CUTS] = earlier[(i * CUTS + i) * pairs];
    return line;
  }
};

// The same, from cumulative counts over the 81 labels 9i + j of one replicate.
struct ResampledPair {
  const u32* cumulative;
  i64 pitch;
  Line last = {};

  __device__ ResampledPair(const u32* cumulative, i64 pitch) : cumulative(cumulative), pitch(pitch) {
#pragma unroll 1
    for (int i = 0; i < CELLS; ++i) last = after(last, i);
  }

  __device__ Line after(const Line& above, int i) const {
    Line line;
#pragma unroll
    for (int j = 0; j < CELLS; ++j)
      line.up_to[j] = above.up_to[j] + cumulative[(i * CELLS + j) * pitch] - above.all();
    return line;
  }
};

// Goes down a table's lines.
template <class Table> struct Descent {
  const Table& table;
  Line above = {}, line = {};

  __device__ void go_to(int i) { above = line, line = table.after(above, i); }
  __device__ u32 both(int j) const { return line.in(j) - above.in(j); }
  __device__ u32 first() const { return line.all() - above.all(); }
  __device__ u32 second(int j) const { return table.last.in(j); }
  __device__ u32 rows() const { return table.last.all(); }

  // Exact, and so scaled by the square of the rows.
  __device__ double dependence(u32 both, u32 first, u32 second) const {
    return (i64)((u64)both * rows() - (u64)first * second);
  }
  __device__ double in_cell(int j) const { return dependence(both(j), first(), second(j)); }
  __device__ double up_to_cell(int j) const {
    return dependence(line.up_to[j], line.all(), table.last.up_to[j]);
  }
};

// Four weighted squares: the expanded polynomial would cancel. `share` is 1 / rows.
__device__ inline double cell_squares(u32 both, u32 first, u32 second, u32 rows, double share) {
  const double u = first * share, w = second * share, mean = both * share - u * w;
  const double a = (1 - u) * (1 - w) - mean, b = (1 - u) * w + mean;
  const double c = u * (1 - w) + mean, d = u * w - mean;
  return both * a * a + (first - both) * b * b + (second - both) * c * c +
         (rows - first - second + both) * d * d;
}

// What the cells' variances give: count/relations.py has the formulas.
struct CellSums {
  double spread = 0, surprise = 0, dependence = 0;

  // Two tables have fewer than 2^32 rows together.
  __device__ CellSums(const CountedPair& original, const CountedPair& candidate) {
    Descent<CountedPair> ours{original}, theirs{candidate};
    const u32 rows = ours.rows() + theirs.rows();
    const double share = 1.0 / rows, by_n = 1.0 / ours.rows(), by_m = 1.0 / theirs.rows();
    const double inverse_size = by_n + by_m, skew = fabs(by_n - by_m) / 3;
#pragma unroll 1
    for (int i = 0; i < CELLS; ++i) {
      ours.go_to(i), theirs.go_to(i);
#pragma unroll
      for (int j = 0; j < CELLS; ++j) {
        const double variance =
            share * cell_squares(ours.both(j) + theirs.both(j), ours.first() + theirs.first(),
                                 ours.second(j) + theirs.second(j), rows, share);
        const double usual = ours.in_cell(j) * (by_n * by_n);
        const double gap = fabs(usual - theirs.in_cell(j) * (by_m * by_m));
        const double scale = variance * inverse_size + gap * skew + inverse_size * inverse_size / 16;
        if (gap * gap > surprise * scale) surprise = gap * gap / scale;
        spread += sqrt(variance) / 2, dependence += fabs(usual) / 2;
      }
    }
  }
};

template <class Table>
__device__ inline double pair_distance(const Table& original, const Table& candidate, double allowed) {
  Descent<Table> ours{original}, theirs{candidate};
  const double our_scale = 1 / ((double)ours.rows() * ours.rows());
  const double their_scale = 1 / ((double)theirs.rows() * theirs.rows());
  double widest = 0, sum = 0;
#pragma unroll 1
  for (int i = 0; i < CELLS; ++i) {
    ours.go_to(i), theirs.go_to(i);
#pragma unroll
    for (int j = 0; j < CELLS; ++j) {
      sum += fabs(ours.in_cell(j) * our_scale - theirs.in_cell(j) * their_scale);
      widest = greater(widest, fabs(ours.up_to_cell(j) * our_scale - theirs.up_to_cell(j) * their_scale));
    }
  }
  return greater(widest, sum / 2 - allowed);
}

// distances[measure, candidate, column, column], each from its reference among the originals.
// One thread a pair.
__global__ void pair_distances(const u32* __restrict__ original, const i64* __restrict__ original_rows,
                               const u32* __restrict__ counts, const i64* __restrict__ rows,
                               const i64* __restrict__ references,
                               const double* __restrict__ design_effects, i64 columns, i64 total,
                               double* distances) {
  if (thread_index() >= total) return;
  const i64 pairs = pair_index(0, columns), candidate = thread_index() / pairs;
  const ColumnPair pair(thread_index() % pairs);
  const i64 reference = references[candidate];
  design_effects += reference * columns;
  const CountedPair ours(original + reference * CUTS * CUTS * pairs, pairs, original_rows[reference], pair);
  const CountedPair theirs(counts + candidate * CUTS * CUTS * pairs, pairs, rows[candidate], pair);
  const double noise = sqrt(lesser(design_effects[pair.earlier], design_effects[pair.later]));
  const CellSums sums(ours, theirs);
  const double n = original_rows[reference], m = rows[candidate], spread = sums.spread * noise;
  const double measures[] = {pair_distance(ours, theirs, spread * sqrt(1 / n + 1 / m)), (float)sums.surprise,
                             greater(sums.dependence - spread / sqrt(n), 0.0)};
  distances += candidate * columns * columns;
  for (double measure : measures) {
    distances[pair.earlier * columns + pair.later] = distances[pair.later * columns + pair.earlier] =
        pair.earlier == pair.later ? 0 : measure;
    distances += total / pairs * columns * columns;
  }
}

// out[0, measure, candidate, column] is the largest or NaN, and out[1] the first partner to have it.
__global__ void worst_partners(const double* __restrict__ distances, const u8* __restrict__ scored,
                               i64 candidates, i64 columns, i64 total, double* out) {
  if (thread_index() >= total) return;
  const i64 column = thread_index() % columns, candidate = thread_index() / columns;
  distances += candidate * columns * columns + column, scored += candidate % candidates * columns;
  auto with = [=](i64 other) {
    return other != column && scored[column] && scored[other] ? distances[other * columns] : -1.0;
  };
  double largest = -1;
  for (i64 other = 0; other < columns; ++other) largest = greater(largest, with(other));
  i64 partner = 0;
  while (with(partner) < largest - 1e-12) ++partner;
  out[thread_index()] = largest < 0 ? not_a_number() : largest;
  out[total + thread_index()] = partner;
}

// distances[pair, replicate], from two tallies [pair, label, replicate] that each end in a total.
__global__ void pair_replicates(const u32* __restrict__ original, const u32* __restrict__ candidate,
                                const double* __restrict__ allowances, i64 replicates, i64 total,
                                double* distances) {
  if (thread_index() >= total) return;
  const i64 pair = thread_index() / replicates;
  const i64 first = pair * (CELLS * CELLS + 1) * replicates + thread_index() % replicates;
  const ResampledPair ours(original + first, replicates), theirs(candidate + first, replicates);
  // A replicate may miss all of a small subgroup's rows.
  distances[thread_index()] =
      ours.last.all() && theirs.last.all() ? pair_distance(ours, theirs, allowances[pair]) : not_a_number();
}
