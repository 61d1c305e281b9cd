// The tokens of one row that can still be drawn, in order of id. While most are alive the row keeps its
// full width, with minus infinity for the rest; once few are, they are packed, and every later pass
// is short. No change brings a token back or removes the last one.

#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "logits/selection.hpp"

namespace constrained::logits {

class Candidates {
 public:
  // If an allowed logit is plus infinity, only such tokens stay. If one is NaN or none is alive,
  // `peak` says so, and everything that changes or draws throws.
  Candidates(std::span<const float> logits, std::optional<std::span<const uint32_t>> bitmask);
  Candidates(const Candidates& other);

  size_t size() const { return size_; }
  float peak() const { return peak_; }
  int32_t id(size_t position) const { return packed_ ? ids_[position] : static_cast<int32_t>(position); }
  std::span<const float> logits() const { return {logits_, size_}; }
  // Minus infinity for a token that is not alive.
  float logit_of(int64_t token) const;
  void write_probabilities(std::span<float> to);

  // Minus infinity removes a token; a change that would remove them all is not made.
  void rescore(std::span<const float> values);
  void rescore(std::span<const int64_t> tokens, std::span<const float> values);

  // If no live token meets the condition, the likeliest stays.
  void keep(std::span<const bool> condition);
  void keep_top(size_t count);
  // Going down by key, or by logit without keys, keeps those that it takes to reach `mass`.
  void keep_mass(double mass, std::optional<std::span<const float>> keys);

  struct Draw {
    int32_t token;
    double probability;
  };
  // The token at a point in [0, 1) of the cumulative distribution.
  Draw draw(double point, bool likeliest_first);

 private:
  void allocate(size_t capacity);
  void copy_masked(std::span<const float> logits, std::optional<std::span<const uint32_t>> bitmask);
  std::span<const float> block(size_t number) const;
  void measure_blocks();
  void require_alive() const;
  void require_size(size_t size) const;
  size_t position_of(int64_t token) const;  // `size_` for a token that is not alive.
  void weigh();
  void drop_after(const float* keys, size_t position, bool inclusive);
  void narrow_for_top(size_t count);
  void pack_if_sparse();
  void pack(std::span<const int32_t> positions);

  std::unique_ptr<std::byte[]> storage_;
  float* logits_;
  float* weights_;  // exp(logit - peak) while `total_` is set, and scratch space otherwise.
  int32_t* ids_;    // Only where `packed_`.
  size_t size_;
  bool packed_ = false;
  // Where `packed_`, a Bloom filter of the ids, by their low bits. It spares most absent tokens a search.
  std::bitset<8192> id_filter_;
  float peak_;
  std::optional<double> total_;
  // The peak of each block of logits, or empty if not known. The pass that applies the mask finds them, and
  // a change to a few tokens keeps them right, so top-k needs no pass of its own.
  std::vector<float> block_peaks_;
};

}  // namespace constrained::logits
