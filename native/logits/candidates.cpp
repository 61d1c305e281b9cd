#include "logits/candidates.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "logits/masking.hpp"

namespace constrained::logits {
namespace {

// Packing moves tokens one at a time, which pays once at most one in this many is alive.
constexpr size_t kSparse = 8;
constexpr size_t kCacheLine = 64;
constexpr size_t kBlock = 512;
// A token is not needed if those before it miss the mass by less than this part of its own probability:
// 0.5 and 0.3 reach 0.8, however they were rounded. The array code has the same constant.
constexpr double kSlack = 1e-5;

size_t block_count(size_t size) { return (size + kBlock - 1) / kBlock; }

// How many bits are set, or nothing once that is more than `limit`.
std::optional<size_t> count_bits(std::span<const uint32_t> words, size_t limit) {
  size_t count = 0;
  for (uint32_t word : words) {
    if (word && (count += std::popcount(word)) > limit) return std::nullopt;
  }
  return count;
}

}  // namespace

Candidates::Candidates(std::span<const float> logits, std::optional<std::span<const uint32_t>> bitmask) {
  if (logits.size() > INT32_MAX) throw std::invalid_argument("too many logits for 32-bit token ids");
  std::optional<size_t> few = bitmask ? count_bits(*bitmask, logits.size() / kSparse) : std::nullopt;
  allocate(few.value_or(logits.size()));
  size_ = few ? 0 : logits.size();
  if (few) {
    packed_ = true;
    for (size_t i = 0; i < bitmask->size(); ++i) {
      for (uint32_t word = (*bitmask)[i]; word && size_ < *few; word &= word - 1) {
        size_t token = i * kWordBits + std::countr_zero(word);
        if (token >= logits.size()) break;
        ids_[size_] = static_cast<int32_t>(token);
        id_filter_[token % id_filter_.size()] = true;
        logits_[size_++] = logits[token];
      }
    }
    measure_blocks();
  } else {
    copy_masked(logits, bitmask);
  }
  peak_ = kernels().peak(block_peaks_.data(), block_peaks_.size());
  if (peak_ == kInfinity) {
    std::transform(logits_, logits_ + size_, logits_,
                   [](float logit) { return logit == kInfinity ? 0 : -kInfinity; });
    peak_ = 0;
    block_peaks_.clear();
    pack_if_sparse();
  }
}

Candidates::Candidates(const Candidates& other)
    : size_(other.size_), packed_(other.packed_), id_filter_(other.id_filter_), peak_(other.peak_) {
  allocate(size_);
  std::copy_n(other.logits_, size_, logits_);
  if (packed_) std::copy_n(other.ids_, size_, ids_);
}

// One block for the three arrays: allocators hand the same block back at the next step, where they
// would return three to the system. Each array starts on a cache line.
void Candidates::allocate(size_t capacity) {
  size_t bytes = (capacity * sizeof(float) / kCacheLine + 1) * kCacheLine;
  storage_ = std::make_unique_for_overwrite<std::byte[]>(3 * bytes + kCacheLine);
  std::byte* start = storage_.get() + kCacheLine - reinterpret_cast<uintptr_t>(storage_.get()) % kCacheLine;
  logits_ = reinterpret_cast<float*>(start);
  weights_ = reinterpret_cast<float*>(start + bytes);
  ids_ = reinterpret_cast<int32_t*>(start + 2 * bytes);
}

void Candidates::copy_masked(std::span<const float> logits,
                             std::optional<std::span<const uint32_t>> bitmask) {
  constexpr size_t kBlockWords = kBlock / kWordBits;
  std::array<uint32_t, kBlockWords> all;
  all.fill(UINT32_MAX);
  auto mask_and_peak = kernels().mask_and_peak;
  block_peaks_.resize(block_count(size_));
  for (size_t i = 0; i < block_peaks_.size(); ++i) {
    const float* from = logits.data() + i * kBlock;
    float* to = logits_ + i * kBlock;
    std::span<const uint32_t> words =
        bitmask ? bitmask->subspan(std::min(i * kBlockWords, bitmask->size())) : all;
    size_t length = block(i).size();
    if (length == kBlock && words.size() >= kBlockWords) {
      block_peaks_[i] = mask_and_peak(from, to, words.data(), kBlockWords);
    } else {
      mask_row(from, to, length, 1, words, std::bit_cast<uint32_t>(-kInfinity));
      block_peaks_[i] = kernels().peak(to, length);
    }
  }
}

std::span<const float> Candidates::block(size_t number) const {
  return {logits_ + number * kBlock, std::min(kBlock, size_ - number * kBlock)};
}

void Candidates::measure_blocks() {
  if (!block_peaks_.empty()) return;
  block_peaks_.resize(block_count(size_));
  for (size_t i = 0; i < block_peaks_.size(); ++i)
    block_peaks_[i] = kernels().peak(block(i).data(), block(i).size());
}

void Candidates::require_alive() const {
  if (!std::isfinite(peak_)) throw std::invalid_argument("the row has NaN logits or no live token");
}

void Candidates::require_size(size_t size) const {
  require_alive();
  if (size != size_) throw std::invalid_argument("expected one value for each candidate");
}

size_t Candidates::position_of(int64_t token) const {
  if (packed_ && !id_filter_[static_cast<size_t>(token) % id_filter_.size()]) return size_;
  size_t position = packed_ ? std::lower_bound(ids_, ids_ + size_, token) - ids_ : token;
  return position < size_ && id(position) == token && logits_[position] > -kInfinity ? position : size_;
}

float Candidates::logit_of(int64_t token) const {
  size_t position = position_of(token);
  return position < size_ ? logits_[position] : -kInfinity;
}

void Candidates::weigh() {
  require_alive();
  if (!total_) total_ = kernels().exponentiate(logits_, peak_, weights_, size_);
}

void Candidates::write_probabilities(std::span<float> to) {
  require_size(to.size());
  weigh();
  float total = static_cast<float>(*total_);
  std::transform(weights_, weights_ + size_, to.begin(), [=](float weight) { return weight / total; });
}

void Candidates::rescore(std::span<const float> values) {
  require_size(values.size());
  total_.reset();
  float peak = kernels().copy_alive(logits_, values.data(), weights_, size_);
  if (peak == -kInfinity) return;
  std::swap(logits_, weights_);
  block_peaks_.clear();
  peak_ = peak;
}

void Candidates::rescore(std::span<const int64_t> tokens, std::span<const float> values) {
  require_alive();
  if (tokens.size() != values.size()) throw std::invalid_argument("expected one value for each token");
  total_.reset();
  struct Replaced {
    size_t position;
    float logit;
  };
  auto replaced = std::make_unique_for_overwrite<Replaced[]>(tokens.size());
  size_t replaced_count = 0;
  measure_blocks();
  std::vector<size_t> stale;  // The blocks whose peaks may have moved.
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (size_t position = position_of(tokens[i]); position < size_) {
      float& logit = logits_[position];
      float& block_peak = block_peaks_[position / kBlock];
      replaced[replaced_count++] = {position, logit};
      if (!(logit < block_peak && values[i] <= block_peak) && !std::isnan(block_peak)) {
        stale.push_back(position / kBlock);
        block_peak = kNan;  // So that the block is listed once.
      }
      logit = std::min(values[i], kLargest);
    }
  }
  for (size_t i : stale) block_peaks_[i] = kernels().peak(block(i).data(), block(i).size());
  float peak = kernels().peak(block_peaks_.data(), block_peaks_.size());
  if (peak != -kInfinity) {
    peak_ = peak;
    return;
  }
  for (auto [position, logit] : std::span(replaced.get(), replaced_count)) logits_[position] = logit;
  block_peaks_.clear();
}

void Candidates::keep(std::span<const bool> condition) {
  require_size(condition.size());
  total_.reset();
  const auto* flags = reinterpret_cast<const uint8_t*>(condition.data());  // Bytes vectorize; bools don't.
  for (size_t i = 0; i < size_; ++i) {
    float logit = logits_[i];
    weights_[i] = flags[i] ? logit : -kInfinity;
  }
  float peak = kernels().peak(weights_, size_);
  if (peak == -kInfinity) return keep_top(1);
  std::swap(logits_, weights_);
  block_peaks_.clear();
  peak_ = peak;
  pack_if_sparse();
}

void Candidates::keep_top(size_t count) {
  require_alive();
  if (count >= size_) return;
  total_.reset();
  narrow_for_top(count);
  Items items{logits_, nullptr, size_};
  Crossing last =
      count <= 1 ? cross_by_position(items, {peak_}, 1) : cross_by_key(items, static_cast<double>(count));
  drop_after(logits_, last.position, true);
  pack_if_sparse();
}

// At least `count` tokens reach the count-th highest of the blocks' peaks, and seldom many more. So a
// look into `count` blocks leaves little but the answer.
void Candidates::narrow_for_top(size_t count) {
  size_t blocks = block_count(size_);
  if (count == 0 || blocks < 2 * count) return;
  measure_blocks();
  std::vector<float> ranked = block_peaks_;
  std::nth_element(ranked.begin(), ranked.end() - count, ranked.end());
  Range high{std::max(ranked[blocks - count], kAlive.low)};

  std::vector<int32_t> positions;
  positions.reserve(2 * count);
  for (size_t i = 0; i < blocks; ++i) {
    if (block_peaks_[i] < high.low) continue;
    int32_t found[kBlock];
    size_t found_count = kernels().find(block(i).data(), block(i).size(), high, found);
    for (size_t j = 0; j < found_count; ++j) positions.push_back(static_cast<int32_t>(i * kBlock) + found[j]);
  }
  pack(positions);
}

void Candidates::keep_mass(double mass, std::optional<std::span<const float>> keys) {
  weigh();
  std::vector<float> live_keys;
  if (keys) {
    require_size(keys->size());
    live_keys.resize(size_);
    if (!std::isfinite(kernels().copy_alive(logits_, keys->data(), live_keys.data(), size_))) {
      throw std::invalid_argument("the keys of live tokens must be numbers");
    }
  }
  Items items{keys ? live_keys.data() : logits_, weights_, size_};
  double target = mass * *total_;
  auto [position, mass_before] = cross_by_key(items, target);
  bool needed = mass_before == 0 || mass_before + kSlack * weights_[position] < target;
  total_ = mass_before + (needed ? weights_[position] : 0);
  drop_after(items.keys, position, needed);
  if (keys) {  // The likeliest token may be gone.
    total_.reset();
    peak_ = kernels().peak(logits_, size_);
  }
  pack_if_sparse();
}

// Drops what comes after a position, going down by key, and the position too unless `inclusive`.
// The weights stay valid.
void Candidates::drop_after(const float* keys, size_t position, bool inclusive) {
  float key = keys[position], above = std::nextafter(key, kInfinity);
  size_t split = position + inclusive;
  auto fill = [&](float* values, float with) {
    kernels().fill_below(keys, key, values, split, with);
    kernels().fill_below(keys + split, above, values + split, size_ - split, with);
  };
  if (total_) fill(weights_, 0);
  fill(logits_, -kInfinity);
  block_peaks_.clear();
}

void Candidates::pack_if_sparse() {
  auto alive = static_cast<size_t>(kernels().mass(logits_, nullptr, size_, kAlive));
  if (alive > size_ / kSparse) return;
  std::vector<int32_t> positions(alive);
  kernels().find(logits_, size_, kAlive, positions.data());
  pack(positions);
}

void Candidates::pack(std::span<const int32_t> positions) {
  for (size_t i = 0; i < positions.size(); ++i) {
    ids_[i] = id(positions[i]);
    id_filter_[ids_[i] % id_filter_.size()] = true;
    logits_[i] = logits_[positions[i]];
  }
  size_ = positions.size();
  packed_ = true;
  block_peaks_.clear();
  total_.reset();
}

Candidates::Draw Candidates::draw(double point, bool likeliest_first) {
  weigh();
  // A token owns the points from the sum before it up to, but without, the sum with it.
  double target = std::nextafter(point * *total_, HUGE_VAL);
  Range positive{std::numeric_limits<float>::min()};
  size_t position = likeliest_first
                        ? cross_by_key({logits_, weights_, size_}, target).position
                        : cross_by_position({weights_, weights_, size_}, positive, target).position;
  if (weights_[position] == 0) return draw(0, true);  // Rounding carried the point past the last weight.
  return {id(position), weights_[position] / *total_};
}

}  // namespace constrained::logits
