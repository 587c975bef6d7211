// A real row that shares a row's sketch. count/sketches.py says what that is.

// found[candidate, row]: the real row of its first sketch that has one, or -1.
__global__ void find_look_alikes(const u8* __restrict__ levels, i64 width, i64 pitch, i64 total,
                                 const i64* __restrict__ columns, const u8* __restrict__ shifts,
                                 const u32* __restrict__ slots, i64 sketches, i64 steps, i64 bits,
                                 i64 real_rows, u32* found) {
  const i64 i = thread_index(), candidate = i / pitch;
  if (i >= total) return;
  levels += candidate * width * pitch + (i - candidate * pitch);
  u32 first = ~0u;
  for (i64 k = 0; k < sketches && first == ~0u; ++k) {
    u32 sketch = 0;
    for (i64 step = k * steps; step < (k + 1) * steps; ++step)
      sketch = (sketch + (levels[columns[step] * pitch] >> shifts[step])) * 0x9E3779B1u;
    const u32 real = slots[(k << bits) + (sketch >> (32 - bits))] ^ sketch << bits;
    if (real < real_rows) first = real;
  }
  found[i] = first;
}
