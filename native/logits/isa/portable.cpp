// The kernels in plain C++: a vector is one float.

#include <cstdint>
#include <cstring>

namespace {

using Floats = float;
using Ints = uint32_t;

uint32_t lanes_within(Floats values, Floats low, Floats high) { return (values >= low) & (values <= high); }

template <typename Item>
void mask_word(const char* from, char* to, uint32_t word, Item fill) {
  for (int i = 0; i < 32; ++i) {
    Item item;
    std::memcpy(&item, from + i * sizeof item, sizeof item);
    item = word >> i & 1 ? item : fill;
    std::memcpy(to + i * sizeof item, &item, sizeof item);
  }
}

}  // namespace

#include "logits/isa/passes.hpp"

const constrained::logits::Kernels constrained::logits::kPortable = kernels_named("portable");
