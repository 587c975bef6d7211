// Turns values into the cells, levels and row hashes that pairs and rows are measured on.
// code/grids/levels.py says what they mean.
//
// A thread takes a few adjacent columns of one row, which are whole sectors of a row-major array.
// A warp's lanes are on the same columns, so they search in step and write adjacent bytes.

constexpr int CELLS = 9, LEVELS = 64;
constexpr int COLUMNS_A_THREAD = 8;

// SplitMix64's finalizer. A row's hash is the sum of its cells', in any order.
__device__ inline u64 hashed(u64 key, i64 salt) {
  key += 0x9E3779B97F4A7C15ull * (salt + 1);
  key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ull;
  key = (key ^ key >> 27) * 0x94D049BB133111EBull;
  return key ^ key >> 31;
}

struct __align__(16) ColumnCoding {
  i64 first;  // of its bins, among those of all columns
  u32 cuts;
  u16 noisy_bits;
  u8 is_label, expects_unknown;
};

// The cuts are keys, and each column's end in two that are over every value's.
__device__ inline u32 cuts_under(const u64* cuts, u32 count, u64 key) {
  u32 bin = 0;
#pragma unroll 1
  for (u32 size = count + 1; size > 1; size -= size / 2)
    if (cuts[bin + size / 2 - 1] < key) bin += size / 2;
  return bin;
}

// `codes_by_bin` has a bin's cell over its level.
// Rows that only pad a shorter candidate hold NaN, and so are coded as missing.
template <class T>
__global__ void code_values(SEGMENTS_PARAMETERS(T), i64 total, const ColumnCoding* __restrict__ codings,
                            const u64* __restrict__ cuts, const u16* __restrict__ codes_by_bin,
                            const i64* __restrict__ salts, i64 first_column, i64 all_columns,
                            i64 pitch, i64 for_rows, i64 hashed_columns, u8* cells, u8* levels,
                            u64* cell_hashes, u64* hashes) {
  if (thread_index() >= total) return;
  const u32 runs = (columns + COLUMNS_A_THREAD - 1) / COLUMNS_A_THREAD;
  const i64 line = thread_index() / rows, row = thread_index() - line * rows;
  const i64 candidate = line / runs, first = (line - candidate * runs) * COLUMNS_A_THREAD;
  const int count = lesser<i64>(COLUMNS_A_THREAD, columns - first);
  values += candidate * candidate_stride + row * row_stride + first * column_stride;
  T loaded[COLUMNS_A_THREAD];
#pragma unroll
  for (int i = 0; i < COLUMNS_A_THREAD; ++i) loaded[i] = i < count ? values[i * column_stride] : 0;

  i64 place = (candidate * all_columns + first_column + first) * pitch + row;
  u64 hash = 0;
#pragma unroll
  for (int i = 0; i < COLUMNS_A_THREAD; ++i, place += pitch) {
    if (i == count) break;
    const ColumnCoding coding = codings[first + i];
    u64 key = to_key(widen(is_float32[first + i] ? round_to_float32(loaded[i]) : loaded[i]));
    const bool is_missing = key == ~0ull;
    u32 bin = cuts_under(cuts + coding.first, coding.cuts, key) + is_missing;
    u32 coded_as = bin;
    if (coding.is_label && !is_missing && cuts[coding.first + bin] != key) {
      coded_as = coding.expects_unknown ? lesser(bin, coding.cuts - 1) : coding.cuts;
      bin = coding.cuts;
    }
    cells[place] = codes_by_bin[coding.first + coded_as] >> 8;
    levels[place] = codes_by_bin[coding.first + bin];
    const i64 salt = salts[first_column + first + i];
    if (!for_rows || salt < 0) continue;
    if (coding.is_label) {
      key = bin;
    } else if (!is_missing) {
      const u64 bits = __double_as_longlong(from_key<double>(key));
      key = (bits + (1ull << coding.noisy_bits >> 1)) >> coding.noisy_bits;
    }
    key = hashed(key, salt);
    if (hashed_columns) cell_hashes[place] = key;
    hash += key;
  }
  if (for_rows) atomicAdd(hashes + candidate * pitch + row, hash);
}
