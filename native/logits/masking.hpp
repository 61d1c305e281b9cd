// Applies a bitmask to a row of logits. Masking only ever writes one bit pattern, minus infinity, so
// it needs no arithmetic and treats every float type as unsigned integers of that width.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace constrained::logits {

// Copies `size` items, `stride` items apart, with `fill` for those whose bit is clear or lies past the
// last word. `from` may be `to`. Item is uint16_t, uint32_t or uint64_t.
template <typename Item>
void mask_row(const void* from, void* to, size_t size, ptrdiff_t stride, std::span<const uint32_t> words,
              Item fill);

}  // namespace constrained::logits
