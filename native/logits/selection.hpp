// Answers questions about sorted order without sorting. "Going down by key, where does the sum of the
// weights reach a target?" is top-p with probabilities for weights, and top-k with ones.

#pragma once

#include <cstddef>

#include "logits/kernels.hpp"

namespace constrained::logits {

struct Items {
  const float* keys;     // Minus infinity marks an item that does not count.
  const float* weights;  // Null where each item weighs 1.
  size_t size;

  double weight(size_t position) const { return weights ? weights[position] : 1; }
  double mass(Range range) const { return kernels().mass(keys, weights, size, range); }
};

struct Crossing {
  size_t position;
  double mass_before;
};

// Going through the items in the range by position: the first that takes the sum of their weights
// to `target`, or else the last. The range must hold an item.
Crossing cross_by_position(Items items, Range range, double target);

// The same, going down by key, with ties by position. Some item must count.
Crossing cross_by_key(Items items, double target);

}  // namespace constrained::logits
