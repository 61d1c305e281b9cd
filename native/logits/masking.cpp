#include "logits/masking.hpp"

#include <algorithm>
#include <cstring>

#include "logits/kernels.hpp"

namespace constrained::logits {

template <typename Item>
void mask_row(const void* from, void* to, size_t size, ptrdiff_t stride, std::span<const uint32_t> words,
              Item fill) {
  size_t whole_words = 0;
  if constexpr (sizeof(Item) <= sizeof(uint32_t)) {
    if (stride == 1) whole_words = std::min(words.size(), size / kWordBits);
    if constexpr (sizeof(Item) == sizeof(uint16_t)) {
      kernels().mask16(from, to, words.data(), whole_words, fill);
    } else {
      kernels().mask32(from, to, words.data(), whole_words, fill);
    }
  }
  for (size_t i = whole_words * kWordBits; i < size; ++i) {
    bool allowed = i / kWordBits < words.size() && (words[i / kWordBits] >> i % kWordBits & 1);
    ptrdiff_t offset = static_cast<ptrdiff_t>(i * sizeof(Item)) * stride;
    const void* item = allowed ? static_cast<const void*>(static_cast<const char*>(from) + offset) : &fill;
    std::memmove(static_cast<char*>(to) + offset, item, sizeof(Item));
  }
}

template void mask_row(const void*, void*, size_t, ptrdiff_t, std::span<const uint32_t>, uint16_t);
template void mask_row(const void*, void*, size_t, ptrdiff_t, std::span<const uint32_t>, uint32_t);
template void mask_row(const void*, void*, size_t, ptrdiff_t, std::span<const uint32_t>, uint64_t);

}  // namespace constrained::logits
