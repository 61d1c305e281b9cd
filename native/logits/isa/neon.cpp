// The kernels for NEON. It has no instruction that packs lanes into bits, so each lane gets its bit's
// value and the lanes are added up.

#if defined(__aarch64__)

#include <arm_neon.h>

#include <cstdint>

namespace {

using Floats = float32x4_t;
using Ints = uint32x4_t;

constexpr uint32x4_t kBits32 = {1, 2, 4, 8};
constexpr uint16x8_t kBits16 = {1, 2, 4, 8, 16, 32, 64, 128};

uint32_t lanes_within(Floats values, Floats low, Floats high) {
  return vaddvq_u32(vcgeq_f32(values, low) & vcleq_f32(values, high) & kBits32);
}

void blend(const char* from, char* to, uint8x16_t keep, uint8x16_t fill) {
  vst1q_u8(reinterpret_cast<uint8_t*>(to),
           vbslq_u8(keep, vld1q_u8(reinterpret_cast<const uint8_t*>(from)), fill));
}

void mask_word(const char* from, char* to, uint32_t word, uint32_t fill) {
  for (int at = 0; at < 128; at += 16, word >>= 4) {
    uint32x4_t keep = vtstq_u32(vdupq_n_u32(word), kBits32);
    blend(from + at, to + at, vreinterpretq_u8_u32(keep), vreinterpretq_u8_u32(vdupq_n_u32(fill)));
  }
}

void mask_word(const char* from, char* to, uint32_t word, uint16_t fill) {
  for (int at = 0; at < 64; at += 16, word >>= 8) {
    uint16x8_t keep = vtstq_u16(vdupq_n_u16(static_cast<uint16_t>(word)), kBits16);
    blend(from + at, to + at, vreinterpretq_u8_u16(keep), vreinterpretq_u8_u16(vdupq_n_u16(fill)));
  }
}

}  // namespace

#include "logits/isa/passes.hpp"

const constrained::logits::Kernels constrained::logits::kNeon = kernels_named("neon");

#endif
