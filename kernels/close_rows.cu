// The rows that share a sketch with a real row, and are close to it. count/sketches.py says what a
// sketch is, and count/gaps.py what a gap is.
//
// Uses: nearest.cu

// Lists each close row's place in [candidate, row], its gap and its hash, in any order. A row is
// held against the real row of its first sketch that has one.
__global__ void list_close_rows(const u8* __restrict__ levels, const u64* __restrict__ hashes,
                                const i64* __restrict__ rows, i64 width, i64 pitch, i64 total,
                                const i64* __restrict__ step_columns, const u8* __restrict__ shifts,
                                const u32* __restrict__ slots, i64 sketches, i64 steps, i64 bits,
                                const u8* __restrict__ real_levels, i64 real_pitch, i64 real_rows,
                                const i64* __restrict__ columns, i64 column_count,
                                const u8* __restrict__ gaps, i64 close_under, u64* count, u64* listed) {
  const i64 i = thread_index(), candidate = i / pitch, row = i - candidate * pitch;
  if (i >= total || row >= rows[candidate]) return;
  levels += candidate * width * pitch + row;
  u32 real = ~0u;
  for (i64 k = 0; k < sketches && real >= real_rows; ++k) {
    u32 sketch = 0;
    for (i64 step = k * steps; step < (k + 1) * steps; ++step)
      sketch = (sketch + (levels[step_columns[step] * pitch] >> shifts[step])) * 0x9E3779B1u;
    real = slots[(k << bits) + (sketch >> (32 - bits))] ^ sketch << bits;
  }
  if (real >= real_rows) return;
  i64 gap = 0;
  for (i64 k = 0; k < column_count && gap < close_under; ++k)
    gap += gaps[(k * CODES + levels[columns[k] * pitch]) * CODES + real_levels[columns[k] * real_pitch + real]];
  if (gap >= close_under) return;
  listed += 3 * atomicAdd(count, 1ull);
  listed[0] = i;
  listed[1] = gap;
  listed[2] = hashes[i] >> 2;
}
