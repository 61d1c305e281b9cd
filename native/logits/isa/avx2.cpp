// The kernels for AVX2. A word's bits become lane masks by a broadcast, an AND and a comparison.

#if defined(CONSTRAINED_AVX)

#include <immintrin.h>

#include <cstdint>

namespace {

using Floats = float __attribute__((vector_size(32)));
using Ints = uint32_t __attribute__((vector_size(32)));

uint32_t lanes_within(Floats values, Floats low, Floats high) {
  return _mm256_movemask_ps(
      _mm256_and_ps(_mm256_cmp_ps(values, low, _CMP_GE_OQ), _mm256_cmp_ps(values, high, _CMP_LE_OQ)));
}

void blend(const char* from, char* to, __m256i keep, __m256i fill) {
  __m256i items = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_blendv_epi8(fill, items, keep));
}

void mask_word(const char* from, char* to, uint32_t word, uint32_t fill) {
  __m256i bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
  for (int at = 0; at < 128; at += 32, bits = _mm256_slli_epi32(bits, 8)) {
    __m256i keep = _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(word), bits), bits);
    blend(from + at, to + at, keep, _mm256_set1_epi32(fill));
  }
}

void mask_word(const char* from, char* to, uint32_t word, uint16_t fill) {
  __m256i bits =
      _mm256_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, INT16_MIN);
  for (int at = 0; at < 64; at += 32, word >>= 16) {
    __m256i keep = _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16(word), bits), bits);
    blend(from + at, to + at, keep, _mm256_set1_epi16(fill));
  }
}

}  // namespace

#include "logits/isa/passes.hpp"

const constrained::logits::Kernels constrained::logits::kAvx2 = kernels_named("avx2");

#endif
