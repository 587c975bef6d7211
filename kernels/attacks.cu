// The audit's attacks, beside the search for nearest rows. count/attacks.py says what each gives.
//
// Uses: nearest.cu

// best[secret, query] is the least gap without that column, over its place. Blocks are as in
// search_rows. Leaving out a column takes off at most LARGEST_GAP, so few rows can matter.
__global__ void __launch_bounds__(256, 2)
    search_without(const TeamGaps* __restrict__ tables, i64 first, i64 parts, i64 is_shared, i64 queries,
                   const u8* __restrict__ levels, i64 columns, i64 rows, const i64* __restrict__ secrets,
                   i64 secret_count, const u32* __restrict__ least_gaps, u64* best) {
  const TeamGaps* table = team_table(tables, parts, columns, is_shared);
  first += blockIdx.x / parts * TEAM;
  u32 reach[TEAM], sums[TEAM];
#pragma unroll
  for (int member = 0; member < TEAM; ++member)
    reach[member] = first + member < queries ? least_gaps[first + member] + LARGEST_GAP + 1 : 0;
  const i64 start = blockIdx.x % parts * blockDim.x + threadIdx.x - lane_index();
  for (i64 step = start; step < rows; step += parts * blockDim.x) {
    sum_gaps(table, levels + lesser(step + lane_index(), rows - 1), rows, columns, sums);
#pragma unroll
    for (int member = 0; member < TEAM; ++member) {
      // The warp turns to each near row, with a lane for each secret.
      u32 near = __ballot_sync(FULL_WARP, sums[member] < reach[member] && step + lane_index() < rows);
      for (; near; near &= near - 1) {
        const u32 row = step + __ffs(near) - 1, sum = __shfl_sync(FULL_WARP, sums[member], __ffs(near) - 1);
#pragma unroll 1
        for (i64 k = lane_index(); k < secret_count; k += WARP) {
          const u32 gap = sum - ((const u8*)(table + secrets[k] * CODES + levels[secrets[k] * rows + row]))[member];
          if (gap + LARGEST_GAP < reach[member]) atomicMin(best + k * queries + first + member, (u64)gap << 32 | row);
        }
      }
    }
  }
}

__global__ void mark_guesses(const u64* __restrict__ best, const u8* __restrict__ asked, i64 queries,
                             const u8* __restrict__ levels, i64 rows, const i64* __restrict__ secrets,
                             const i64* __restrict__ slack, i64 total, u8* is_right) {
  const i64 i = thread_index(), k = i / queries;
  if (i >= total) return;
  const int truth = asked[secrets[k] * queries + i % queries], guess = levels[secrets[k] * rows + (u32)best[i]];
  is_right[i] = magnitude(guess - truth) <= (greater(guess, truth) < LEVELS ? slack[k] : 0);
}

// Who agrees longest with a query, and how long anyone else does.
struct Fit {
  u64 best;  // a length, over the complement of its person
  u32 second;

  __device__ void add(u64 key) {
    if ((u32)key != (u32)best) second = greater<u32>(second, lesser(key, best) >> 32);
    best = greater(best, key);
  }
};

// found[longest, person or second, query]. A block serves 32 queries that have the same order of
// columns, a lane to each. A warp reads 32 rows at a time. Ballots on the bits of their codes give
// each lane the rows that agree with its query, and most part from it within two columns.
__global__ void __launch_bounds__(1024)
    fit_conditions(const u8* __restrict__ asked, i64 queries, const i64* __restrict__ orders,
                   i64 order_count, i64 length, const u8* __restrict__ levels, i64 rows,
                   const u32* __restrict__ people, i64* found) {
  constexpr int CODE_BITS = 7;
  const i64* order = orders + blockIdx.x % order_count * length;
  const i64 query = (blockIdx.x / order_count * WARP + lane_index()) * order_count + blockIdx.x % order_count;
  Fit fit = {0, 0};
  for (i64 step = threadIdx.x - lane_index(); step < rows; step += blockDim.x) {
    const i64 row = lesser(step + lane_index(), rows - 1);
    u32 agreeing = query < queries ? FULL_WARP >> WARP - lesser<i64>(WARP, rows - step) : 0;
    for (u32 used = 0; __ballot_sync(FULL_WARP, agreeing); ++used) {
      u32 parting = agreeing;
      if (used < length) {
        const u32 code = levels[order[used] * rows + row], own = asked[order[used] * queries + lesser(query, queries - 1)];
#pragma unroll
        for (int bit = 0; bit < CODE_BITS; ++bit)
          agreeing &= __ballot_sync(FULL_WARP, code >> bit & 1) ^ (own >> bit & 1) - 1;
        parting &= ~agreeing;
      } else {
        agreeing = 0;
      }
      for (; parting && (used > fit.second || used >= fit.best >> 32); parting &= parting - 1)
        fit.add((u64)used << 32 | ~people[step + __ffs(parting) - 1]);
    }
  }
  Fit* fits = (Fit*)shared_bytes;
  fits[threadIdx.x] = fit;
  __syncthreads();
  if (threadIdx.x >= WARP || query >= queries) return;
  for (int i = threadIdx.x + WARP; i < blockDim.x; i += WARP) {
    fit.second = greater(fit.second, fits[i].second);
    fit.add(fits[i].best);
  }
  found[query] = fit.best >> 32, found[queries + query] = ~(u32)fit.best, found[2 * queries + query] = fit.second;
}

// known[offsets[column]...] ascend. A cell marks the first of them that it equals, but for noise.
template <class T>
__global__ void find_values(SEGMENTS_PARAMETERS(T), const double* __restrict__ known,
                            const i64* __restrict__ offsets, i64 is_row_major, u32* is_held) {
  const i64 i = thread_index(), column = is_row_major ? i % columns : i / rows;
  if (i >= rows * columns) return;
  const double value = widen(SEGMENTS(T).at(0, is_row_major ? i / columns : i % rows, column));
  const i64 end = offsets[column + 1];
  const i64 place = partition_point(offsets[column], end, [=](i64 k) { return greatest_equal(known[k]) < value; });
  if (place < end && value >= least_equal(known[place])) atomicOr(is_held + place, 1u);
}
