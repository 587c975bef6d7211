// The nearest rows, by an exact sum of gaps. count/gaps.py says what a gap is.
//
// A block serves a team of 16 queries and a part of the searched rows. The team's gaps to each code
// of each column are tabulated first, 16 bytes an entry, so a thread that takes one searched row
// adds 16 queries' gaps with one load. A row seldom beats a query's last neighbour. When it does, it
// joins its warp's own list. At the end those lists sink into the query's, by chains of atomic
// minima that give the same list in any order.
//
// Uses: codes.cu

constexpr int TEAM = 16, CODES = LEVELS + 2, LARGEST_GAP = 24, COLUMNS_A_BYTE = 255 / LARGEST_GAP;
constexpr u32 FAR = 1u << 30;
constexpr u64 NO_NEIGHBOUR = (u64)FAR << 32;

struct __align__(16) TeamGaps {
  u32 words[TEAM / 4];
};

// counts[column, level], in the first table.
__global__ void count_each_level(const u8* __restrict__ levels, i64 columns, i64 pitch,
                                 const i64* __restrict__ rows, u32* counts) {
  const i64 i = thread_index(), column = i / pitch;
  lanes_count(counts, column < columns && i % pitch < rows[0] ? column * CODES + levels[i] : -1);
}

// taken[column, place]
__global__ void take_levels(const u8* __restrict__ levels, i64 pitch, const i64* __restrict__ columns,
                            const i64* __restrict__ places, i64 count, i64 total, u8* taken) {
  const i64 i = thread_index();
  if (i < total) taken[i] = levels[places[i % count] + columns[i / count] * pitch];
}

// tables[team, column, code, member], for the queries from `first` on. The last team repeats one.
__global__ void tabulate_gaps(const u8* __restrict__ queries, i64 query_count, i64 first, i64 columns,
                              const u8* __restrict__ gaps, i64 total, u8* tables) {
  const i64 i = thread_index(), line = i / (CODES * TEAM);
  if (i >= total) return;
  const i64 column = line % columns, query = lesser(first + line / columns * TEAM + i % TEAM, query_count - 1);
  tables[i] = gaps[(column * CODES + queries[column * query_count + query]) * CODES + i / TEAM % CODES];
}

// The block's table. If the host has made room, it is copied to the start of shared memory.
__device__ inline const TeamGaps* team_table(const TeamGaps* tables, i64 parts, int columns, bool is_shared) {
  const TeamGaps* table = tables + blockIdx.x / parts * columns * CODES;
  TeamGaps* copy = (TeamGaps*)shared_bytes;
  for (int i = threadIdx.x; is_shared && i < columns * CODES; i += blockDim.x) copy[i] = table[i];
  __syncthreads();
  return is_shared ? copy : table;
}

__device__ inline void sum_gaps(const TeamGaps* table, const u8* levels, i64 pitch, int columns,
                                u32 (&sums)[TEAM]) {
#pragma unroll
  for (int member = 0; member < TEAM; ++member) sums[member] = 0;
  for (int first = 0; first < columns; first += COLUMNS_A_BYTE) {
    u32 words[TEAM / 4] = {};
#pragma unroll
    for (int i = 0; i < COLUMNS_A_BYTE; ++i, table += CODES, levels += pitch) {
      if (first + i == columns) break;
      const TeamGaps gaps = table[*levels];
#pragma unroll
      for (int k = 0; k < TEAM / 4; ++k) words[k] += gaps.words[k];
    }
#pragma unroll
    for (int member = 0; member < TEAM; ++member) sums[member] += words[member / 4] >> member % 4 * 8 & 255;
  }
}

// Puts a row in a sorted list, in place of its own group's entry or else of the last. A lane keeps
// each entry. Returns the gap that a further row must beat.
__device__ inline u32 join_list(u64* list, int neighbours, u64 key, u32 start, u32 end) {
  const int lane = lane_index();
  u64 entry = lane < neighbours ? list[lane] : NO_NEIGHBOUR;
  const u32 of_group = __ballot_sync(FULL_WARP, entry != NO_NEIGHBOUR && (u32)entry - start < end - start);
  const u64 previous = __shfl_up_sync(FULL_WARP, entry, 1);
  if (lane < (of_group ? __ffs(of_group) : neighbours) && key < entry)
    list[lane] = entry = lane && key < previous ? previous : key;
  return __shfl_sync(FULL_WARP, (u32)(entry >> 32), neighbours - 1);
}

// best[query, neighbour] is a gap over its place, and starts as NO_NEIGHBOUR. There are at most 32
// neighbours. Without `is_grouped`, each row is a group. A warp takes whole groups in order, so of
// equal gaps the earlier row stays.
__global__ void __launch_bounds__(256, 3)
    search_rows(const TeamGaps* __restrict__ tables, i64 first, i64 parts, i64 is_shared, i64 queries,
                const u8* __restrict__ levels, i64 columns, i64 rows, const u32* __restrict__ starts,
                i64 groups, i64 is_grouped, const u32* __restrict__ excluded, i64 neighbours, u64* best) {
  const int warps = blockDim.x / WARP, lane = lane_index(), entries = TEAM * neighbours;
  u64* lists = (u64*)((TeamGaps*)shared_bytes + is_shared * columns * CODES) + threadIdx.x / WARP * entries;
  for (int i = lane; i < entries; i += WARP) lists[i] = NO_NEIGHBOUR;
  const TeamGaps* table = team_table(tables, parts, columns, is_shared);
  first += blockIdx.x / parts * TEAM;

  const auto start_of = [=](u32 group) { return is_grouped ? starts[group] : group; };
  const auto groups_before = [=](u32 low, u32 high, u32 row) {
    return is_grouped ? partition_point<u32>(low, high, [=](u32 k) { return starts[k] < row; }) : row;
  };
  const i64 share = blockIdx.x % parts * warps + threadIdx.x / WARP, shares = parts * warps;
  const u32 first_group = groups_before(0, groups, rows * share / shares);
  const u32 end_group = groups_before(0, groups, rows * (share + 1) / shares), end = start_of(end_group);

  u32 reach[TEAM], sums[TEAM];
#pragma unroll
  for (int member = 0; member < TEAM; ++member) reach[member] = first + member < queries ? FAR : 0;
  for (u32 step = start_of(first_group); step < end; step += WARP) {
    const u32 row = lesser(step + lane, end - 1);
    sum_gaps(table, levels + row, rows, columns, sums);
    bool is_near = false;
#pragma unroll
    for (int member = 0; member < TEAM; ++member) is_near |= sums[member] < reach[member];
    if (!__ballot_sync(FULL_WARP, is_near)) continue;
    const u32 group = groups_before(first_group, end_group, row + 1) - 1;
#pragma unroll
    for (int member = 0; member < TEAM; ++member) {
      u32 gap = sums[member];
      if (gap >= reach[member] || group == excluded[first + member]) gap = FAR;
      while (__ballot_sync(FULL_WARP, gap < reach[member])) {
        const u32 winner = ~lanes_max(gap < FAR ? ~(gap * WARP + lane) : 0);
        const u32 its_group = __shfl_sync(FULL_WARP, group, winner % WARP);
        const u64 key = (u64)(winner / WARP) << 32 | step + winner % WARP;
        u64* list = lists + member * neighbours;
        reach[member] = join_list(list, neighbours, key, start_of(its_group), start_of(its_group + 1));
        if (group == its_group) gap = FAR;
      }
    }
  }
  __syncthreads();
  for (int i = lane; i < entries; i += WARP) {
    u64 sinking = lists[i];
    for (int k = i; sinking != NO_NEIGHBOUR && k < (i / neighbours + 1) * neighbours; ++k)
      sinking = greater(sinking, atomicMin(best + first * neighbours + k, sinking));
  }
}
