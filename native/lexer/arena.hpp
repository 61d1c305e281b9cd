// All that one vocabulary's grammars share, for one generation of its cache.
#pragma once

#include <mutex>

#include "lexer/steps.hpp"

namespace constrained {

struct Arena {
  explicit Arena(std::shared_ptr<const TokenIndex> tokens) : index(std::move(tokens)) {}

  const std::shared_ptr<const TokenIndex> index;
  Pool pool;
  Work work{pool};
  Exprs exprs{pool, work};
  Dfa dfa{pool, work, exprs};
  Steps steps{*index, pool, work, exprs, dfa};

  bool is_locked() const { return holders_ > 0; }

  // Held while anything in the arena or in one of its grammars is computed. What has been published
  // is read without it. The outermost holder gets a fresh allowance of work.
  class Lock {
   public:
    Lock(Arena& arena, Allowance& allowance) : arena_(arena), guard_(arena.mutex_) {
      if (arena_.holders_++ == 0) arena_.work.begin(allowance);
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
