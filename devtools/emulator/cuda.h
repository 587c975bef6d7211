// The CUDA built-ins that the kernels use, for g++.
// Float32 subnormals are not flushed here, as they are under CuPy's -ftz=true.
#pragma once
#include <math.h>

#include <type_traits>
#include <utility>

#include "runtime.h"

#define __global__
#define __device__
#define __shared__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() emulator::barrier(__COUNTER__)
#define __shfl_sync(mask, value, lane) emulator::shuffle(value, (lane) & 31, __LINE__)
#define __shfl_xor_sync(mask, value, bits) emulator::shuffle(value, threadIdx.x % 32 ^ (bits), __LINE__)
#define __shfl_up_sync(mask, value, by) emulator::shuffle(value, int(threadIdx.x % 32) - (by), __LINE__)
#define __shfl_down_sync(mask, value, by) emulator::shuffle(value, int(threadIdx.x % 32) + (by), __LINE__)
#define __ballot_sync(mask, vote) emulator::ballot(vote, __LINE__)
#define __match_any_sync(mask, value) emulator::matching(value, __LINE__)
#define UNTRACED __attribute__((no_sanitize("thread"), noinline))

namespace emulator {

template <class To, class From> To same_bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T> T shuffle(T value, int lane, int line) {
  const uint64_t* lanes = exchange(same_bits<uint64_t>(value), line);
  return lane < 0 || lane >= 32 ? value : same_bits<T>(lanes[lane]);
}

inline unsigned ballot(bool vote, int line) {
  const uint64_t* lanes = exchange(vote, line);
  unsigned votes = 0;
  for (int lane = 0; lane < 32; ++lane) votes |= unsigned(lanes[lane]) << lane;
  return votes;
}

inline unsigned matching(uint64_t value, int line) {
  const uint64_t* lanes = exchange(value, line);
  unsigned alike = 0;
  for (int lane = 0; lane < 32; ++lane) alike |= unsigned(lanes[lane] == value) << lane;
  return alike;
}

using Bytes = unsigned char __attribute__((vector_size(4)));

// A letter for each parameter, so that Python can check its arguments, which CuPy does not.
template <class T> constexpr char letter() {
  if constexpr (std::is_same_v<T, long long>) {
    return 'i';
  } else {
    using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
    static_assert(std::is_pointer_v<T>, "a scalar parameter must be an i64");
    if (std::is_floating_point_v<Element>) return sizeof(Element) == 4 ? 'f' : 'd';
    return sizeof(Element) > 8 ? 'w' : '0' + sizeof(Element);
  }
}

template <class... Parameters> const char* signature(void (*)(Parameters...)) {
  static const char letters[] = {letter<Parameters>()..., 0};
  return letters;
}

template <class... Parameters, size_t... I>
void call(void (*kernel)(Parameters...), const uint64_t* arguments, std::index_sequence<I...>) {
  kernel(same_bits<Parameters>(arguments[I])...);
}

template <class... Parameters> void call(void (*kernel)(Parameters...), const uint64_t* arguments) {
  call(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

}  // namespace emulator

// Only one thread runs at a time, so plain updates are atomic.
template <class T> UNTRACED T atomicAdd(T* address, T value) {
  emulator::trace(address, sizeof(T), emulator::Access::atomic, __builtin_return_address(0));
  T old = *address;
  *address = old + value;
  return old;
}

template <class T> UNTRACED T atomicMax(T* address, T value) {
  emulator::trace(address, sizeof(T), emulator::Access::atomic, __builtin_return_address(0));
  T old = *address;
  if (old < value) *address = value;
  return old;
}

template <class T> UNTRACED T atomicMin(T* address, T value) {
  emulator::trace(address, sizeof(T), emulator::Access::atomic, __builtin_return_address(0));
  T old = *address;
  if (value < old) *address = value;
  return old;
}

template <class T> UNTRACED T atomicOr(T* address, T value) {
  emulator::trace(address, sizeof(T), emulator::Access::atomic, __builtin_return_address(0));
  T old = *address;
  *address = old | value;
  return old;
}

inline unsigned __float_as_uint(float value) { return emulator::same_bits<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return emulator::same_bits<float>(bits); }
inline long long __double_as_longlong(double value) { return emulator::same_bits<long long>(value); }
inline double __longlong_as_double(long long bits) { return emulator::same_bits<double>(bits); }
inline int __clzll(long long value) { return value ? __builtin_clzll(value) : 64; }
inline int __ffs(int value) { return __builtin_ffs(value); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
inline int __popc(unsigned value) { return __builtin_popcount(value); }
inline int __popcll(unsigned long long value) { return __builtin_popcountll(value); }

inline unsigned __vabsdiffu4(unsigned a, unsigned b) {
  const auto x = emulator::Bytes(a), y = emulator::Bytes(b);
  return unsigned(x < y ? y - x : x - y);
}
inline unsigned __vcmpeq4(unsigned a, unsigned b) { return unsigned(emulator::Bytes(a) == emulator::Bytes(b)); }
inline unsigned __vcmpne4(unsigned a, unsigned b) { return ~__vcmpeq4(a, b); }
inline unsigned __vsetne4(unsigned a, unsigned b) { return __vcmpne4(a, b) & 0x01010101; }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
#pragma GCC unroll 4
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
}
inline unsigned __vsadu4(unsigned a, unsigned b) { return __dp4a(__vabsdiffu4(a, b), 0x01010101, 0); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned word = 0;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) word |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return word;
}
