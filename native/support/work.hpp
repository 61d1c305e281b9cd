// The counts of units and bytes that turn a blow-up into an error, long before time or memory run out.
#pragma once

#include <stdexcept>

#include "support/pool.hpp"

namespace constrained {

// Becomes a LimitError; `limit` names the field of Limits.
struct LimitExceeded : std::runtime_error {
  LimitExceeded(const char* reason, const char* limit) : std::runtime_error(reason), limit(limit) {}
  const char* limit;
};

// Becomes a KeyboardInterrupt.
struct Interrupted : std::exception {};

// What one grammar may cost: so much work in each call, and so many bytes in all.
struct Allowance {
  uint64_t units;
  uint64_t bytes = UINT64_MAX;
  const Pool* own_pool = nullptr;
  uint64_t shared_bytes = 0;  // What its calls have added to the shared pool.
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
    at_hand_ = holds_too_much() ? 0 : std::min(allowance.units, kPortion);
    reserve_ = allowance.units - at_hand_;
  }

  void end() { allowance_->shared_bytes += shared_pool_.bytes() - shared_before_; }

  void spend(uint64_t units) {
    if (units > at_hand_) return spend_from_reserve(units);
    at_hand_ -= units;
  }

 private:
  static constexpr uint64_t kPortion = 1 << 18;  // The units between looks at memory and Ctrl-C.

  bool holds_too_much() const {
    uint64_t own = allowance_->own_pool ? allowance_->own_pool->bytes() : 0;
    return own + allowance_->shared_bytes + (shared_pool_.bytes() - shared_before_) > allowance_->bytes;
  }

  void spend_from_reserve(uint64_t units) {
    uint64_t left = at_hand_ + reserve_;
    if (units > left) throw LimitExceeded("the format takes too much work to follow", "engine_work");
    if (holds_too_much()) throw LimitExceeded("the format's states take too much memory", "engine_bytes");
    if (is_interrupted && is_interrupted()) throw Interrupted();
    at_hand_ = std::min(left - units, kPortion);
    reserve_ = left - units - at_hand_;
  }

  const Pool& shared_pool_;
  Allowance* allowance_ = nullptr;  // None while the arena is being made.
  uint64_t shared_before_ = 0, at_hand_ = UINT64_MAX, reserve_ = 0;
};

}  // namespace constrained
