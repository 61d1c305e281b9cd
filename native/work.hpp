// The count of steps that turns a blow-up into an error, long before time or memory run out.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace constrained {

// Becomes a LimitError; `limit` names the field of Limits.
struct LimitExceeded : std::runtime_error {
  LimitExceeded(const char* reason, const char* limit) : std::runtime_error(reason), limit(limit) {}
  const char* limit;
};

// A step is about the cost of visiting one trie node, or of keeping a few bytes.
class Work {
 public:
  static constexpr uint64_t kNewObject = 16;

  void allow(uint64_t steps) { left_ = steps; }

  void spend(uint64_t steps) {
    if (steps > left_) throw LimitExceeded("the format takes too much work to follow", "engine_work");
    left_ -= steps;
  }

 private:
  uint64_t left_ = UINT64_MAX;
};

}  // namespace constrained
