// Checks rules. Each is an expression over one row, which count/expressions.py defines.
//
// A warp takes 32 rows and a few checks, and runs their instructions in step on a stack machine.
// So one launch serves any rules, and a ballot gives a word of marks, a bit for each row.

constexpr int CHECKS_A_WARP = 16;

struct __align__(16) Instruction {
  u32 op, keys;  // how many keys a step or a lookup has
  i64 argument;  // a column, a constant's bits, or where the keys start; the values follow them
};

// Where a check's instructions and counts start. Each ends where the next one's starts.
struct CheckStart {
  u32 instruction, count;
};

__device__ inline double unary(const Instruction& instruction, const double* tables, double a) {
  const u32 count = instruction.keys;
  switch (instruction.op) {
    case OP_STEP:
    case OP_LOOKUP: {
      const double* keys = tables + instruction.argument;
      const u32 step = a != a ? count + 1 : count_below(keys, 0, count, a);
      if (instruction.op == OP_STEP) return step;
      return keys[count + (step < count && keys[step] != a ? count : step)];
    }
    case OP_ABSOLUTE: return fabs(a);
    case OP_ROUND: return rint(a);
    case OP_FLOOR: return floor(a);
    case OP_MISSING: return a != a;
    default: return a == 0;
  }
}

__device__ inline double binary(u32 op, double a, double b) {
  switch (op) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_LEAST: return fmin(a, b);
    case OP_EQUAL: return a == b;
    case OP_AND: return a != 0 && b != 0;
    case OP_OR: return a != 0 || b != 0;
    default: return a > b;
  }
}

// marks[candidate, check, word] and counts[candidate, case of any check] start at 0.
// Here `is_float32` only tells a column's noise: values are read unrounded.
template <class T>
__global__ void check_rules(SEGMENTS_PARAMETERS(T), const i64* __restrict__ lengths,
                            const Instruction* __restrict__ instructions,
                            const double* __restrict__ tables, const u32* __restrict__ check_starts,
                            i64 checks, i64 words, i64 warps, u32* marks, u32* counts) {
  if (warp_index() >= warps) return;
  const CheckStart* starts = (const CheckStart*)check_starts;
  // A block's warps share their rows, so that a row-major table is read from the cache.
  const i64 runs = (checks + CHECKS_A_WARP - 1) / CHECKS_A_WARP, line = warp_index() / runs;
  const i64 first = (warp_index() - line * runs) * CHECKS_A_WARP;
  const i64 candidate = line / words, word = line - candidate * words, length = lengths[candidate];
  if (word * WARP >= length) return;
  const i64 row = word * WARP + lane_index();
  values += candidate * candidate_stride + lesser(row, length - 1) * row_stride;
  counts += candidate * starts[checks].count;

  for (i64 check = first; check < lesser(first + CHECKS_A_WARP, checks); ++check) {
    // The top of the stack is a register. The rest is in shared memory, [depth, thread].
    double top = 0, *under = (double*)shared_bytes + threadIdx.x;
    const CheckStart start = starts[check], end = starts[check + 1];
    for (u32 i = start.instruction; i < end.instruction; ++i) {
      const Instruction instruction = instructions[i];
      if (instruction.op <= OP_CONSTANT) {
        *under = top, under += blockDim.x;
        top = instruction.op == OP_CONSTANT ? __longlong_as_double(instruction.argument)
                                            : widen(values[instruction.argument * column_stride]);
        if (instruction.op == OP_NOISE)
          top = is_float32[instruction.argument] ? fmin(fabs(top) * FLOAT32_NOISE, FINITE) : noise_of(top);
      } else if (instruction.op < OP_ADD) {
        top = unary(instruction, tables, top);
      } else {
        under -= blockDim.x;
        top = binary(instruction.op, *under, top);
      }
    }
    const bool is_marked = row < length && top != 0, has_cases = end.count - start.count > 1;
    const u32 marked = __ballot_sync(FULL_WARP, is_marked);
    if (!marked) continue;
    lanes_count(counts + start.count, !is_marked ? -1 : has_cases ? (i64)top - 1 : 0);
    if (!lane_index()) marks[(candidate * checks + check) * words + word] = marked;
  }
}

// sums[3, candidate, check]: the rows in any case, the commonest case after the first, its rows.
__global__ void sum_cases(const u32* __restrict__ counts, const u32* __restrict__ check_starts,
                          i64 checks, i64 total, u32* sums) {
  const i64 i = thread_index();
  if (i >= total) return;
  const CheckStart* starts = (const CheckStart*)check_starts;
  const u32 first = starts[i % checks].count, cases = starts[i % checks + 1].count - first;
  counts += i / checks * starts[checks].count + first;
  u32 rows = counts[0], commonest = 0, most = 0;
  for (u32 k = 1; k < cases; ++k) {
    rows += counts[k];
    if (counts[k] > most) most = counts[k], commonest = k;
  }
  sums[i] = rows, sums[total + i] = commonest + 1, sums[2 * total + i] = most;
}

// Adds the marks of the chosen[candidate, check] to united[candidate, word].
__global__ void unite_marks(const u32* __restrict__ marks, const u8* __restrict__ chosen, i64 checks,
                            i64 words, i64 total, u32* united, u32* gained) {
  const i64 i = thread_index();
  if (i >= total) return;
  const i64 candidate = i / words;
  u32 marked = 0;
  for (i64 check = candidate * checks; check < (candidate + 1) * checks; ++check)
    if (chosen[check]) marked |= marks[check * words + i % words];
  if (marked &= ~united[i]) atomicAdd(gained + candidate, (u32)__popc(marked));
  united[i] |= marked;
}

// Mixes values[column, row] into each row's hash, whose top 53 bits are its key.
template <class T>
__global__ void hash_rows_to_sample(const T* __restrict__ values, i64 columns, i64 rows, u64* hashes,
                                    double* keys) {
  const i64 row = thread_index();
  if (row >= rows) return;
  u64 hash = hashes[row];
  for (i64 column = 0; column < columns; ++column) {
    const double value = widen(values[column * rows + row]) + 0.0;
    hash ^= __double_as_longlong(value == value ? value : not_a_number());
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15ull;
  }
  hashes[row] = hash, keys[row] = hash >> 11;
}

// Finds the first row with each of the wanted keys, which ascend. `found` starts over every row.
__global__ void find_sampled_rows(const double* __restrict__ keys, i64 rows,
                                  const double* __restrict__ wanted, i64 count, u32* found) {
  const i64 row = thread_index();
  if (row >= rows) return;
  const i64 place = count_below(wanted, 0, count, keys[row]);
  if (place < count && wanted[place] == keys[row]) atomicMin(found + place, (u32)row);
}
