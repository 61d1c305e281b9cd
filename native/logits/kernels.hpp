// The passes over a whole row of logits. They are written once (isa/passes.hpp), compiled for each
// instruction set, and the best set that the processor has is chosen when the module loads.

#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace constrained::logits {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLargest = std::numeric_limits<float>::max();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr size_t kWordBits = 32;

// Both ends belong to it.
struct Range {
  float low;
  float high = kInfinity;
};

inline constexpr Range kAlive{-kLargest};

struct Kernels {
  const char* name;
  // Copies 32 items for each word, with `fill` for those whose bit is clear. `from` may be `to`.
  void (*mask16)(const void* from, void* to, const uint32_t* words, size_t word_count, uint16_t fill);
  void (*mask32)(const void* from, void* to, const uint32_t* words, size_t word_count, uint32_t fill);
  // `mask32` with minus infinity, and the peak of the copy, in one pass.
  float (*mask_and_peak)(const float* from, float* to, const uint32_t* words, size_t word_count);
  // The largest value, or NaN if there is one.
  float (*peak)(const float* values, size_t size);
  // Copies `values` with plus infinity made finite, and minus infinity where `logits` has it.
  // Returns the copy's peak.
  float (*copy_alive)(const float* logits, const float* values, float* to, size_t size);
  // Writes exp(logit - peak) and returns the sum.
  double (*exponentiate)(const float* logits, float peak, float* weights, size_t size);
  // Sums the weights whose keys are in the range. Without weights, counts the keys.
  double (*mass)(const float* keys, const float* weights, size_t size, Range range);
  // Writes the positions of the keys in the range, ascending, and returns how many there are.
  size_t (*find)(const float* keys, size_t size, Range range, int32_t* positions);
  // Writes `fill` over the values whose keys are below `low`. `keys` may be `values`.
  void (*fill_below)(const float* keys, float low, float* values, size_t size, float fill);
};

extern const Kernels kAvx512, kAvx2, kNeon, kPortable;

// Those that this processor can run, the fastest first.
std::vector<const Kernels*> supported_kernels();

const Kernels& kernels();

// Throws std::invalid_argument unless the name is that of a supported set.
void use_kernels(std::string_view name);

}  // namespace constrained::logits
