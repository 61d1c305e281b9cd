// The kernels for AVX-512, whose mask registers take a bitmask's words as they are.

#if defined(CONSTRAINED_AVX)

#include <immintrin.h>

#include <cstdint>

namespace {

using Floats = float __attribute__((vector_size(64)));
using Ints = uint32_t __attribute__((vector_size(64)));

uint32_t lanes_within(Floats values, Floats low, Floats high) {
  return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(values, low, _CMP_GE_OQ), values, high, _CMP_LE_OQ);
}

void mask_word(const char* from, char* to, uint32_t word, uint32_t fill) {
  _mm512_storeu_si512(to, _mm512_mask_loadu_epi32(_mm512_set1_epi32(fill), word, from));
  _mm512_storeu_si512(to + 64, _mm512_mask_loadu_epi32(_mm512_set1_epi32(fill), word >> 16, from + 64));
}

void mask_word(const char* from, char* to, uint32_t word, uint16_t fill) {
  _mm512_storeu_si512(to, _mm512_mask_loadu_epi16(_mm512_set1_epi16(fill), word, from));
}

}  // namespace

#include "logits/isa/passes.hpp"

const constrained::logits::Kernels constrained::logits::kAvx512 = kernels_named("avx512");

#endif
