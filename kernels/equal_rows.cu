// Equal rows, by their hashes. count/encoded.py says what each kernel's results mean.
//
// A hash is sorted as the double that has its top 62 bits, and compared as an integer, since that
// double may be subnormal. NaN, which pads a shorter candidate, is past all of them.

constexpr u32 NO_ROW = ~0u;
constexpr int RARE = 4, MOST_IN_ORIGINAL = RARE + 2, MOST_IN_CANDIDATE = 11, SPARE_BITS = 14;

// A batch's row hashes [candidate, pitch].
struct Hashes {
  const u64 *hashes, *cell_hashes;
  i64 columns, pitch;

  // Less that of one column, unless `left_out` is -1.
  __device__ u64 at(i64 candidate, i64 row, i64 left_out) const {
    const u64 hash = hashes[candidate * pitch + row];
    return left_out < 0 ? hash : hash - cell_hashes[(candidate * columns + left_out) * pitch + row];
  }
};

#define HASHES_PARAMETERS                                                                          \
  const u64 *__restrict__ hashes, const u64 *__restrict__ cell_hashes, const i64 *__restrict__ rows, \
      i64 columns, i64 pitch
#define HASHES Hashes{hashes, cell_hashes, columns, pitch}
#define KNOWN_PARAMETERS                                                                          \
  const i64 *__restrict__ left_out, const i64 *__restrict__ starts, const u64 *__restrict__ known, \
      const u8 *__restrict__ known_counts

// The place of a comparison's first hash that is no less, or of its last.
__device__ inline i64 place_among(const u64* known, const i64* starts, u64 hash) {
  known += starts[0];
  return starts[0] + partition_point<u32>(0, starts[1] - starts[0] - 1, [=](u32 i) { return known[i] < hash; });
}

__device__ inline u64 bits_of(double key) { return __double_as_longlong(key); }

// A warp's rows are of one candidate in one comparison, since the pitch is a multiple of 32.
__global__ void match_rows(HASHES_PARAMETERS, KNOWN_PARAMETERS, i64 candidates, i64 total, i64 listing,
                           u32* counts, u32* places) {
  const i64 i = thread_index(), line = i / pitch, row = i - line * pitch;
  if (i >= total) return;
  const i64 comparison = line / candidates, candidate = line - comparison * candidates;
  const u64 hash = HASHES.at(candidate, row, left_out[comparison]);
  const i64 place = place_among(known, starts + comparison, hash);
  const bool is_match = row < rows[candidate] && known[place] == hash && known_counts[place] <= RARE;
  if (listing) places[i] = is_match ? place - starts[comparison] : NO_ROW;
  const u32 matches = __popc(__ballot_sync(FULL_WARP, is_match));
  if (matches && lane_index() == 0) atomicAdd(counts + line, matches);
}

// keys[line, pitch], where a line is one candidate in one comparison.
__global__ void hash_keys(HASHES_PARAMETERS, const i64* __restrict__ left_out,
                          const i64* __restrict__ comparisons, const i64* __restrict__ candidates,
                          i64 total, double* keys) {
  const i64 i = thread_index(), line = i / pitch, row = i - line * pitch;
  if (i >= total) return;
  const u64 hash = HASHES.at(candidates[line], row, left_out[comparisons[line]]);
  keys[i] = row < rows[candidates[line]] ? __longlong_as_double(hash >> 2) : not_a_number();
}

// The first of each run of equal keys counts the run. Most runs are of one new row, so a warp adds
// those up first.
__global__ void count_multiplicities(const double* __restrict__ sorted, i64 pitch, i64 total,
                                     const i64* __restrict__ comparisons, KNOWN_PARAMETERS, u32* counts) {
  const i64 i = thread_index(), line = i / pitch, end = (line + 1) * pitch;
  if (i >= total) return;
  auto key_at = [=](i64 k) { return bits_of(sorted[k]) >> (SPARE_BITS - 2); };
  const u64 key = key_at(i);
  u32 cell = 0;
  if (sorted[i] == sorted[i] && (i == line * pitch || key_at(i - 1) != key)) {
    u32 here = 1;
    while (here < MOST_IN_CANDIDATE && i + here < end && key_at(i + here) == key) ++here;
    const i64 place = place_among(known, starts + comparisons[line], key << SPARE_BITS);
    const u32 there = known[place] >> SPARE_BITS == key ? known_counts[place] : 0;
    cell = lesser<u32>(there, MOST_IN_ORIGINAL) * (MOST_IN_CANDIDATE + 1) + here;
  }
  counts += line * (MOST_IN_ORIGINAL + 1) * (MOST_IN_CANDIDATE + 1);
  const u32 new_rows = __popc(__ballot_sync(FULL_WARP, cell == 1));
  if (new_rows && lane_index() == 0) atomicAdd(counts + 1, new_rows);
  if (cell > 1) atomicAdd(counts + cell, 1u);
}

// order[candidate, place] is the row whose key has that place. Equal rows take theirs in any order.
__global__ void order_rows(const double* __restrict__ keys, const double* __restrict__ sorted,
                           i64 pitch, i64 total, u32* ties, u32* order) {
  const i64 i = thread_index();
  i64 place = -1;
  if (i < total && keys[i] == keys[i]) {
    const i64 first = i - i % pitch;
    const u64 bits = bits_of(keys[i]);
    place = first + partition_point<u32>(0, pitch, [=](u32 k) { return bits_of(sorted[first + k]) < bits; });
  }
  const u32 turn = lanes_count(ties, place);
  if (place >= 0) order[place + turn] = i % pitch;
}

// Candidate c has the queries from offsets[c] on: all its rows, or else rows evenly spaced along
// `order`. sampled[0, query] is the row, and sampled[1, query] its key.
__global__ void sample_rows(const u64* __restrict__ hashes, const i64* __restrict__ rows, i64 pitch,
                            const u32* __restrict__ order, const i64* __restrict__ offsets,
                            i64 candidates, u64* sampled) {
  const i64 query = thread_index(), queries = offsets[candidates];
  if (query >= queries) return;
  const i64 candidate = partition_point<i64>(0, candidates, [=](i64 c) { return offsets[c + 1] <= query; });
  const i64 size = offsets[candidate + 1] - offsets[candidate];
  i64 row = query - offsets[candidate];
  if (size < rows[candidate]) row = order[candidate * pitch + (2 * row + 1) * rows[candidate] / (2 * size)];
  sampled[query] = row, sampled[queries + query] = hashes[candidate * pitch + row] >> 2;
}
