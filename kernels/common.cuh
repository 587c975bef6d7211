// What every kernel shares. The host puts this file in front of the others.
//
// A segment is one column of one candidate. NaN is a missing value, and sorts last.
// Every scalar argument is an i64, which is how CuPy passes a Python int.
// NVRTC has no standard headers, so nothing here includes one.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr int WARP = 32;
constexpr u32 FULL_WARP = 0xffffffffu;

extern __shared__ __align__(16) u8 shared_bytes[];

__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }
__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

__device__ inline i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline i64 warp_index() { return thread_index() / WARP; }
__device__ inline int lane_index() { return threadIdx.x % WARP; }

template <class T> __device__ inline T lesser(T a, T b) { return b < a ? b : a; }
template <class T> __device__ inline T greater(T a, T b) { return a < b ? b : a; }
__device__ inline i64 magnitude(i64 a) { return a < 0 ? -a : a; }

// CuPy compiles with -ftz=true, so a plain cast would flush float32 subnormals to zero.
constexpr double SMALLEST_FLOAT = 0x1p-149;

__device__ inline double widen(double value) { return value; }
__device__ inline double widen(float value) {
  u32 bits = __float_as_uint(value);
  if (bits & 0x7f800000u) return value;
  double size = (bits & 0x007fffffu) * SMALLEST_FLOAT;
  return bits >> 31 ? -size : size;
}

// Rounds to the nearest float32, but leaves alone what would overflow.
__device__ inline float round_to_float32(float value) { return value; }
__device__ inline double round_to_float32(double value) {
  if (fabs(value) < 0x1p-126) return rint(value * 0x1p149) * SMALLEST_FLOAT;
  double rounded = (float)value;
  return fabs(rounded) == infinity() ? value : rounded;
}

// What a stored value is compared as. Adding 0 turns -0 into +0, as sorting does.
template <class T> __device__ inline double as_compared(T value, bool original_is_float32) {
  return widen(original_is_float32 ? round_to_float32(value) : value) + 0.0;
}

// Integer keys in the order of the values: NaN is last, and -0 becomes +0.
template <class T> struct Keys;

template <> struct Keys<float> {
  typedef u32 Key;
  static constexpr Key SIGN = 0x80000000u, INFINITE = 0x7f800000u;
  __device__ static Key bits(float value) { return __float_as_uint(value); }
  __device__ static float value(Key bits) { return __uint_as_float(bits); }
};

template <> struct Keys<double> {
  typedef u64 Key;
  static constexpr Key SIGN = 0x8000000000000000ull, INFINITE = 0x7ff0000000000000ull;
  __device__ static Key bits(double value) { return __double_as_longlong(value); }
  __device__ static double value(Key bits) { return __longlong_as_double(bits); }
};

template <class T> using KeyOf = typename Keys<T>::Key;

template <class T> __device__ inline KeyOf<T> to_key(T value) {
  KeyOf<T> bits = Keys<T>::bits(value), size = bits & ~Keys<T>::SIGN;
  if (size > Keys<T>::INFINITE) return ~KeyOf<T>(0);
  return size && bits != size ? ~bits : size | Keys<T>::SIGN;
}

template <class T> __device__ inline T from_key(KeyOf<T> key) {
  return Keys<T>::value(key & Keys<T>::SIGN ? key ^ Keys<T>::SIGN : ~key);
}

// The least and greatest values that equal this one but for floating-point noise.
__device__ inline double noise_of(double value) {
  return lesser(fabs(value) * RELATIVE_NOISE, LARGEST_NOISE);
}
__device__ inline double least_equal(double value) { return value - noise_of(value); }
__device__ inline double greatest_equal(double value) { return value + noise_of(value); }

// A [candidate, row, column] array, read in place. Strides count values.
template <class T> struct Segments {
  const T* values;
  i64 candidate_stride, row_stride, column_stride, rows, columns;
  const u8* is_float32;  // by column: the original is float32, so values are rounded to match

  __device__ T at(i64 candidate, i64 row, i64 column) const {
    T value = values[candidate * candidate_stride + row * row_stride + column * column_stride];
    return is_float32[column] ? round_to_float32(value) : value;
  }
};

#define SEGMENTS_PARAMETERS(T)                                                            \
  const T *__restrict__ values, i64 candidate_stride, i64 row_stride, i64 column_stride, \
      i64 rows, i64 columns, const u8 *__restrict__ is_float32
#define SEGMENTS(T) \
  Segments<T> { values, candidate_stride, row_stride, column_stride, rows, columns, is_float32 }

// The first index in [low, high) at which `before` is false, or `high`.
template <class Index, class Before>
__device__ inline Index partition_point(Index low, Index high, Before before) {
  while (low < high) {
    Index middle = low + (high - low) / 2;
    if (before(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

// A segment holds fewer than 2^31 values, so positions inside one are 32-bit.
template <class T>
__device__ inline i64 count_below(const T* sorted, i64 low, i64 high, double value) {
  return partition_point<u32>(low, high, [=](u32 i) { return widen(sorted[i]) < value; });
}

template <class T>
__device__ inline i64 count_up_to(const T* sorted, i64 low, i64 high, double value) {
  return partition_point<u32>(low, high, [=](u32 i) { return widen(sorted[i]) <= value; });
}

// Reductions over a warp, or over one thread when LANES is 1. Every lane gets the result,
// and the order of additions is fixed, so a float sum is the same in every launch.
template <int LANES = WARP, class T> __device__ inline T lanes_sum(T value) {
  for (int step = LANES / 2; step; step /= 2) value += __shfl_xor_sync(FULL_WARP, value, step);
  return value;
}

template <int LANES = WARP, class T> __device__ inline T lanes_max(T value) {
  for (int step = LANES / 2; step; step /= 2)
    value = greater(value, __shfl_xor_sync(FULL_WARP, value, step));
  return value;
}

// The sum over this lane and those before it.
__device__ inline u32 lanes_running_sum(u32 value) {
  for (int step = 1; step < WARP; step *= 2) {
    u32 earlier = __shfl_up_sync(FULL_WARP, value, step);
    if (lane_index() >= step) value += earlier;
  }
  return value;
}

// Adds 1 for each lane to counters[index], or nothing where the index is negative, with one atomic
// for all lanes that share a counter. Each gets what it would have found there, had they taken turns.
__device__ inline u32 lanes_count(u32* counters, i64 index) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
  const u32 alike = 1u << lane_index();
#else
  const u32 alike = __match_any_sync(FULL_WARP, index);
#endif
  const int leader = __ffs(alike) - 1;
  const u32 found = index >= 0 && lane_index() == leader ? atomicAdd(counters + index, (u32)__popc(alike)) : 0;
  return __shfl_sync(FULL_WARP, found, leader) + __popc(alike & (1u << lane_index()) - 1);
}
