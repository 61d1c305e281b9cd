// The kernels, written once over the vectors of an instruction set. The including file first defines
//
//   Floats, Ints   vectors of 32-bit lanes, or plain scalars
//   lanes_within   a bit for each lane that lies between two bounds
//   mask_word      32 items of 16 or 32 bits, masked by one word
//
// Everything here has internal linkage and calls no template of the standard library: the linker
// could otherwise pick an AVX copy of a shared function for a processor without AVX.

#pragma once

#include <cstring>

#include "logits/kernels.hpp"

namespace constrained::logits {
namespace {

constexpr size_t kLanes = sizeof(Floats) / sizeof(float);

Floats splat(float value) { return value - Floats{}; }

Floats larger(Floats a, Floats b) { return a > b ? a : b; }

// A vector's worth of a row. The last one may be short.
template <bool kWhole>
struct Chunk {
  size_t start;
  size_t size = kLanes;

  Floats load(const float* row, float padding) const {
    Floats vector = splat(padding);
    std::memcpy(&vector, row + start, kWhole ? sizeof vector : size * sizeof(float));
    return vector;
  }
  void store(float* row, Floats vector) const {
    std::memcpy(row + start, &vector, kWhole ? sizeof vector : size * sizeof(float));
  }
};

template <typename Visit>
void each_chunk(size_t start, size_t end, Visit visit) {
  for (; start + kLanes <= end; start += kLanes) visit(Chunk<true>{start});
  if (start < end) visit(Chunk<false>{start, end - start});
}

// Floats add up only a few terms each before a double takes over, so that a sum over a whole
// vocabulary is as exact as its terms. Two accumulators hide the latency of an addition.
template <typename Term>
double sum_chunks(size_t size, Term term) {
  constexpr size_t kBlock = 32 * kLanes;
  double sums[kLanes] = {};
  for (size_t start = 0; start < size; start += kBlock) {
    Floats even{}, odd{};
    if (start + kBlock <= size) {
      for (size_t at = start; at < start + kBlock; at += 2 * kLanes) {
        even += term(Chunk<true>{at});
        odd += term(Chunk<true>{at + kLanes});
      }
    } else {
      each_chunk(start, size, [&](auto chunk) { even += term(chunk); });
    }
    float lanes[kLanes];
    Chunk<true>{0}.store(lanes, even + odd);
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += lanes[lane];
  }
  double total = 0;
  for (double sum : sums) total += sum;
  return total;
}

// The largest value so far in each lane. `larger` passes over a NaN, so those are kept apart.
struct Peaks {
  Floats numbers = splat(-kInfinity);
  Floats nans{};

  // Only the result of the pair waits for the last call, which halves the latency of a pass.
  void take(Floats a, Floats b) {
    numbers = larger(larger(a, b), numbers);
    nans = a == a ? nans : a;
    nans = b == b ? nans : b;
  }

  float peak() const {
    constexpr uint32_t kAllLanes = (uint32_t{1} << kLanes) - 1;
    if (lanes_within(nans, Floats{}, Floats{}) != kAllLanes) return kNan;
    float lanes[kLanes];
    Chunk<true>{0}.store(lanes, numbers);
    return largest<kLanes>(lanes);
  }

  template <size_t kCount>
  static float largest(const float* values) {
    if constexpr (kCount == 1) {
      return values[0];
    } else {
      float a = largest<kCount / 2>(values), b = largest<kCount / 2>(values + kCount / 2);
      return a > b ? a : b;
    }
  }
};

template <typename Term>
float peak_of_chunks(size_t size, Term term) {
  Peaks peaks;
  size_t start = 0;
  for (; start + 2 * kLanes <= size; start += 2 * kLanes)
    peaks.take(term(Chunk<true>{start}), term(Chunk<true>{start + kLanes}));
  each_chunk(start, size, [&](auto chunk) { peaks.take(term(chunk), splat(-kInfinity)); });
  return peaks.peak();
}

// exp(x) for x <= 0, to about one unit in the last place: 2^n * exp(r), where |r| <= ln(2) / 2 is small
// enough for the Taylor series. Results below the normal floats are 0.
Floats exp_nonpositive(Floats x) {
  constexpr float kUnderflow = -87.0f;
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  constexpr float kLn2High = 0x1.63p-1f, kLn2Low = -2.12194440e-4f, kLog2E = 1.44269504f;
  Floats bounded = larger(x, splat(kUnderflow));
  Floats rounded = bounded * kLog2E + kRounder;
  Floats n = rounded - kRounder;
  Floats r = bounded - n * kLn2High - n * kLn2Low;
  Floats series = splat(1.0f / 5040);
  constexpr float kCoefficients[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f};
  for (float coefficient : kCoefficients) series = series * r + coefficient;
  Ints exponent = (__builtin_bit_cast(Ints, rounded) + 127) << 23;
  return x < kUnderflow ? Floats{} : series * __builtin_bit_cast(Floats, exponent);
}

size_t lowest_bit(uint32_t bits) {
  if constexpr (kLanes == 1) return 0;
#if defined(__GNUC__)
  return static_cast<size_t>(__builtin_ctz(bits));
#endif
}

template <typename Item>
void mask(const void* from, void* to, const uint32_t* words, size_t word_count, Item fill) {
  constexpr size_t kStride = kWordBits * sizeof(Item);
  for (size_t i = 0; i < word_count; ++i) {
    // A vector masks a word in less time than a mispredicted branch would take to skip it.
    if (kLanes == 1 && from == to && words[i] == UINT32_MAX) continue;
    mask_word(static_cast<const char*>(from) + i * kStride, static_cast<char*>(to) + i * kStride, words[i],
              fill);
  }
}

// Asks for the floats of a word some way ahead, as fresh logits are seldom in the nearest caches.
// The address may lie past the row, so it is worked out as an integer.
void prefetch_word([[maybe_unused]] const float* current) {
#if defined(__GNUC__)
  constexpr uintptr_t kAhead = 2048, kCacheLine = 64;
  for (uintptr_t at = 0; at < kWordBits * sizeof(float); at += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(current) + kAhead + at));
#endif
}

float mask_and_peak(const float* from, float* to, const uint32_t* words, size_t word_count) {
  Peaks peaks;
  for (size_t i = 0; i < word_count; ++i, from += kWordBits, to += kWordBits) {
    prefetch_word(from);
    mask_word(reinterpret_cast<const char*>(from), reinterpret_cast<char*>(to), words[i],
              __builtin_bit_cast(uint32_t, -kInfinity));
    for (size_t at = 0; at < kWordBits; at += 2 * kLanes)
      peaks.take(Chunk<true>{at}.load(to, 0), Chunk<true>{at + kLanes}.load(to, 0));
  }
  return peaks.peak();
}

float peak(const float* values, size_t size) {
  return peak_of_chunks(size, [&](auto chunk) { return chunk.load(values, -kInfinity); });
}

float copy_alive(const float* logits, const float* values, float* to, size_t size) {
  return peak_of_chunks(size, [&](auto chunk) {
    Floats value = chunk.load(values, 0);
    Floats finite = splat(kLargest) < value ? splat(kLargest) : value;
    Floats copy = chunk.load(logits, -kInfinity) > -kInfinity ? finite : splat(-kInfinity);
    chunk.store(to, copy);
    return copy;
  });
}

double exponentiate(const float* logits, float peak, float* weights, size_t size) {
  return sum_chunks(size, [&](auto chunk) {
    Floats weight = exp_nonpositive(chunk.load(logits, -kInfinity) - peak);
    chunk.store(weights, weight);
    return weight;
  });
}

double mass(const float* keys, const float* weights, size_t size, Range range) {
  auto within = [&](Floats key, Floats weight) {
    return key >= range.low ? (key <= range.high ? weight : Floats{}) : Floats{};
  };
  if (!weights) return sum_chunks(size, [&](auto chunk) { return within(chunk.load(keys, kNan), splat(1)); });
  return sum_chunks(size, [&](auto chunk) { return within(chunk.load(keys, kNan), chunk.load(weights, 0)); });
}

size_t find(const float* keys, size_t size, Range range, int32_t* positions) {
  size_t count = 0;
  each_chunk(0, size, [&](auto chunk) {
    uint32_t bits = lanes_within(chunk.load(keys, kNan), splat(range.low), splat(range.high));
    for (; bits; bits &= bits - 1) positions[count++] = static_cast<int32_t>(chunk.start + lowest_bit(bits));
  });
  return count;
}

void fill_below(const float* keys, float low, float* values, size_t size, float fill) {
  each_chunk(0, size, [&](auto chunk) {
    chunk.store(values, chunk.load(keys, 0) < low ? splat(fill) : chunk.load(values, 0));
  });
}

constexpr Kernels kernels_named(const char* name) {
  return {name,       mask<uint16_t>, mask<uint32_t>, mask_and_peak, peak,
          copy_alive, exponentiate,   mass,           find,          fill_below};
}

}  // namespace
}  // namespace constrained::logits
