// The weight of a text: its length in bytes, scaled so that the low bits can break ties between equally long
// texts. Weights add up, and saturate instead of overflowing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace constrained {

using Weight = uint64_t;

// A byte weighs this plus its value, so that the lighter of two texts is the same in every run.
inline constexpr Weight kByte = Weight{1} << 20;
// A byte that is no token on its own outweighs any budget. Longer tokens may still spell it.
inline constexpr Weight kNonTokenByte = Weight{1} << 54;
inline constexpr Weight kNever = UINT64_MAX;  // No text is known.

// In bytes. A longer ending is not written out until a witness needs it.
inline constexpr uint32_t kLongEnding = 256;

inline Weight plus(Weight one, Weight other) {
  if (one == kNever || other == kNever) return kNever;
  return one < kNever - 1 - other ? one + other : kNever - 1;
}

inline Weight times(Weight weight, uint32_t count) {
  if (!count || weight == kNever) return count ? kNever : 0;
  return weight <= (kNever - 1) / count ? weight * count : kNever - 1;
}

// At least the number of bytes.
inline uint64_t length_of(Weight weight) { return weight % kNonTokenByte / kByte + weight / kNonTokenByte; }

}  // namespace constrained
