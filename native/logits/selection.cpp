#include "logits/selection.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <vector>

namespace constrained::logits {
namespace {

constexpr size_t kPivots = 32;
constexpr size_t kBlock = 512;

float above(float key) { return std::nextafter(key, kInfinity); }
float below(float key) { return std::nextafter(key, -kInfinity); }

// Distinct keys from all over the row, descending. The golden ratio keeps the picks from falling in
// step with any period in the row.
std::vector<float> pick_pivots(Items items) {
  std::vector<float> pivots;
  pivots.reserve(kPivots);
  for (size_t i = 0; i < std::min(kPivots, items.size); ++i) {
    uint64_t fraction = static_cast<uint32_t>(i * 0x9e3779b9u);
    float key = items.keys[items.size <= kPivots ? i : fraction * items.size >> 32];
    if (key > -kInfinity) pivots.push_back(key);
  }
  std::ranges::sort(pivots, std::greater{});
  pivots.erase(std::unique(pivots.begin(), pivots.end()), pivots.end());
  return pivots;
}

// The crossing among the items in the range, which are copied out so that later passes are short.
Crossing cross_within(Items items, Range range, double target) {
  auto positions = std::make_unique_for_overwrite<int32_t[]>(items.size);
  size_t size = kernels().find(items.keys, items.size, range, positions.get());
  std::vector<float> keys(size), weights(size);
  for (size_t i = 0; i < size; ++i) {
    keys[i] = items.keys[positions[i]];
    weights[i] = static_cast<float>(items.weight(positions[i]));
  }
  Crossing crossing = cross_by_key({keys.data(), weights.data(), size}, target);
  return {static_cast<size_t>(positions[crossing.position]), crossing.mass_before};
}

}  // namespace

Crossing cross_by_position(Items items, Range range, double target) {
  Crossing block{0, 0};
  double sum = 0;
  for (size_t start = 0; start < items.size; start += kBlock) {
    Items part{items.keys + start, items.weights ? items.weights + start : nullptr,
               std::min(kBlock, items.size - start)};
    double mass = part.mass(range);
    if (mass == 0) continue;
    block = {start, sum};
    sum += mass;
    if (sum >= target) break;
  }
  Crossing crossing = block;
  sum = block.mass_before;
  for (size_t i = block.position; i < items.size; ++i) {
    if (!(items.keys[i] >= range.low && items.keys[i] <= range.high)) continue;
    crossing = {i, sum};
    sum += items.weight(i);
    if (sum >= target) break;
  }
  return crossing;
}

// Bisects over a few sampled keys, with one vectorized pass for each probe, until the crossing lies
// between two neighbours. About one item in kPivots lies there, and the search goes on among those.
Crossing cross_by_key(Items items, double target) {
  std::vector<float> pivots = pick_pivots(items);
  size_t short_of = 0, enough = pivots.size();  // Pivots before `short_of` miss the target.
  double mass_before = 0;
  // A model's mass is mostly above the first pivot, so that is probed first.
  for (size_t probe = 0; short_of < enough; probe = (short_of + enough) / 2) {
    double mass = items.mass({pivots[probe]});
    if (mass >= target && mass > 0) {
      enough = probe;
    } else {
      short_of = probe + 1;
      mass_before = mass;
    }
  }
  bool reached = enough < pivots.size();
  Range between{reached ? above(pivots[enough]) : -kLargest, enough ? below(pivots[enough - 1]) : kInfinity};
  double mass_between = items.mass(between);

  Crossing crossing;
  if (mass_between > 0 && (!reached || mass_before + mass_between >= target)) {
    crossing = cross_within(items, between, target - mass_before);
  } else {
    float key = reached ? pivots[enough] : pivots.back();
    mass_before = reached ? mass_before + mass_between : items.mass({above(key)});
    crossing = cross_by_position(items, {key, key}, target - mass_before);
  }
  return {crossing.position, mass_before + crossing.mass_before};
}

}  // namespace constrained::logits
