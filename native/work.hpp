// The count of steps that turns a blow-up into an error, long before time or memory run out.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>

namespace constrained {

// Becomes a LimitError; `limit` names the field of Limits.
struct LimitExceeded : std::runtime_error {
  LimitExceeded(const char* reason, const char* limit) : std::runtime_error(reason), limit(limit) {}
  const char* limit;
};

// Becomes a KeyboardInterrupt.
struct Interrupted : std::exception {};

// A step is about the cost of visiting one trie node, or of keeping a few bytes.
class Work {
 public:
  static constexpr uint64_t kNewObject = 16;

  // Asked every few milliseconds of work. The bindings set it.
  static inline bool (*is_interrupted)() = nullptr;

  void allow(uint64_t steps) {
    at_hand_ = std::min(steps, kPortion);
    reserve_ = steps - at_hand_;
  }

  void spend(uint64_t steps) {
    if (steps > at_hand_) return spend_from_reserve(steps);
    at_hand_ -= steps;
  }

 private:
  static constexpr uint64_t kPortion = 1 << 18;

  void spend_from_reserve(uint64_t steps) {
    uint64_t left = at_hand_ + reserve_;
    if (steps > left) throw LimitExceeded("the format takes too much work to follow", "engine_work");
    if (is_interrupted && is_interrupted()) throw Interrupted();
    allow(left - steps);
  }

  uint64_t at_hand_ = UINT64_MAX, reserve_ = 0;
};

}  // namespace constrained
