// All that one vocabulary's grammars share, for one generation of its cache.
#pragma once

#include <mutex>

#include "lexer/steps.hpp"

namespace constrained {

struct Arena {
  explicit Arena(std::shared_ptr<const TokenIndex> tokens) : index(std::move(tokens)) {}

  const std::shared_ptr<const TokenIndex> index;
  Heaps heaps;
  Work work{heaps.shared.pool};
  Exprs exprs{heaps, work};
  Dfa dfa{heaps, work, exprs};
  Steps steps{*index, heaps, work, exprs, dfa};

  size_t bytes() const { return heaps.shared.pool.bytes(); }
  bool is_locked() const { return holders_ > 0; }

  // Held while anything in the arena or in one of its grammars is computed. What has been published
  // is read without it. The outermost holder gets a fresh allowance of work, and names the local heap.
  class Lock {
   public:
    Lock(Arena& arena, Allowance& allowance) : arena_(arena), guard_(arena.mutex_) {
      if (arena_.holders_++) return;
      arena_.heaps.local = &allowance.heap;
      arena_.work.begin(allowance);
    }
    ~Lock() {
      if (--arena_.holders_ == 0) arena_.work.end();
    }

   private:
    Arena& arena_;
    std::lock_guard<std::recursive_mutex> guard_;
  };

 private:
  std::recursive_mutex mutex_;
  int holders_ = 0;
};

}  // namespace constrained
