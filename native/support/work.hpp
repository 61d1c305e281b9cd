// The counts of work and bytes that turn a blow-up into an error, long before time or memory run out.
#pragma once

#include <stdexcept>

#include "support/heap.hpp"

namespace constrained {

// Becomes a LimitError; `limit` names the field of Limits.
struct LimitExceeded : std::runtime_error {
  LimitExceeded(const char* reason, const char* limit) : std::runtime_error(reason), limit(limit) {}
  const char* limit;
};

// A call that ends with this may succeed after a collection.
struct OutOfMemory : LimitExceeded {
  OutOfMemory() : LimitExceeded("the format's states take too much memory", "engine_bytes") {}
};

// Becomes a KeyboardInterrupt.
struct Interrupted : std::exception {};

// What one format may cost: so much work in each call, and so many bytes at a time.
struct Allowance {
  Heap& heap;
  uint64_t units = UINT64_MAX, bytes = UINT64_MAX;
  std::atomic<uint64_t> shared_bytes = 0;  // What its calls have added to the shared heap.
  std::atomic<uint64_t> largest_call = 0;  // The most that one call has added to its own heap.
};

// Meters one call. A unit of work is about the cost of visiting one trie node, or of keeping a few bytes.
class Work {
 public:
  static constexpr uint64_t kNewObject = 16;

  // Asked every few milliseconds of work. The bindings set it.
  static inline bool (*is_interrupted)() = nullptr;

  explicit Work(const Pool& shared_pool) : shared_pool_(shared_pool) {}

  void begin(Allowance& allowance) {
    allowance_ = &allowance;
    shared_before_ = shared_pool_.bytes();
    own_before_ = allowance.heap.pool.bytes();
    at_hand_ = 0;
    reserve_ = allowance.units;
    if (uint64_t room = bytes_left()) take_portion(room);
  }

  void end() {
    if (uint64_t added = shared_pool_.bytes() - shared_before_) allowance_->shared_bytes += added;
    // A table that doubles takes many bytes for no work, and says nothing of what the call needed.
    uint64_t spent = allowance_->units - at_hand_ - reserve_;
    uint64_t added = std::min<uint64_t>(allowance_->heap.pool.bytes() - own_before_, spent * kBytesPerUnit);
    if (added > allowance_->largest_call) allowance_->largest_call = added;
  }

  void spend(uint64_t units) {
    if (units > at_hand_) return spend_from_reserve(units);
    at_hand_ -= units;
  }

 private:
  static constexpr uint64_t kLargestPortion = 1 << 18, kBytesPerUnit = 32;

  uint64_t bytes_left() const {
    uint64_t held =
        allowance_->heap.pool.bytes() + allowance_->shared_bytes + (shared_pool_.bytes() - shared_before_);
    return allowance_->bytes - std::min(held, allowance_->bytes);
  }

  // Memory and Ctrl-C are checked between portions, which shrink as the memory runs out.
  void take_portion(uint64_t room) {
    at_hand_ = std::min({reserve_, kLargestPortion, room / kBytesPerUnit});
    reserve_ -= at_hand_;
  }

  void spend_from_reserve(uint64_t units) {
    uint64_t left = at_hand_ + reserve_, room = bytes_left();
    if (units > left) throw LimitExceeded("the format takes too much work to follow", "engine_work");
    if (!room) throw OutOfMemory();
    if (is_interrupted && is_interrupted()) throw Interrupted();
    reserve_ = left - units;
    take_portion(room);
  }

  const Pool& shared_pool_;
  Allowance* allowance_ = nullptr;  // None while the arena is being made.
  uint64_t shared_before_ = 0, own_before_ = 0, at_hand_ = UINT64_MAX, reserve_ = 0;
};

}  // namespace constrained
