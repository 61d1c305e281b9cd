// Memory is a cache. Nothing in a heap is freed on its own, so when a heap has grown, what is live moves to a
// new one and the old one goes as a whole.
//
// A format's local heap is collected alone. When a vocabulary's shared heap is full, it is evicted, and all
// its formats move to a new arena, a few in each call. Either happens only between calls, when all that is
// live can be found: the grammar, and the states in the format's list of handles.
//
// The GIL guards everything here. A call that releases it holds on to the generation that it began in.
#pragma once

#include <list>

#include "budget/budget.hpp"

namespace constrained {

class Format;
class Handle;

// A vocabulary's current arena.
class Cache {
 public:
  // For tests: if set, one of so many calls collects, and every other collection evicts.
  static inline uint32_t forced_interval = 0;

  explicit Cache(std::shared_ptr<const TokenIndex> index)
      : arena_(std::make_shared<Arena>(std::move(index))) {}

  const std::shared_ptr<Arena>& arena() const { return arena_; }
  // The arena for a new grammar. The capacity holds until the next call of this.
  const std::shared_ptr<Arena>& arena_within(size_t capacity);

 private:
  friend class Format;

  // If what is live is over half the capacity, evicting more often than this would gain little.
  bool is_full() const { return arena_->bytes() > std::max(capacity_, 2 * live_bytes_); }
  void evict();
  void move_some_formats();

  std::shared_ptr<Arena> arena_;
  size_t capacity_ = SIZE_MAX, live_bytes_ = 0;
  std::list<Format*> current_, left_behind_;  // The formats on this arena, and those on the one before.
};

// A format's heap and all that lies in it, from one collection to the next.
struct Generation {
  Generation(std::shared_ptr<Arena> arena, uint64_t work, uint64_t bytes)
      : parser(std::move(arena), work, bytes) {}

  Parser parser;
  std::optional<Budget> budget;
};

// A compiled grammar, which a formatter and its clones share.
class Format {
 public:
  Format(std::shared_ptr<Cache> cache, uint64_t work, uint64_t bytes);
  ~Format();
  Format(const Format&) = delete;

  const std::shared_ptr<Generation>& generation() const { return generation_; }
  Parser& parser() const { return generation_->parser; }
  Budget& budget() const { return *generation_->budget; }
  size_t bytes() const { return parser().heap().pool.bytes() + parser().allowance().shared_bytes; }

  // Notes that all in the heap is live, as it is after compiling.
  void mark_live();
  void allow_budget(uint32_t tokens);

  void collect_if_due() {
    if (parser().heap().pool.bytes() > next_collection_ ||
        parser().allowance().shared_bytes > next_eviction_ || cache_->is_full() ||
        !cache_->left_behind_.empty() || Cache::forced_interval)
      collect();
  }
  // Leaves only what is live, in a new arena.
  void collect_all();

  // Runs a call on the handles' states, which it must read anew each time.
  auto run(auto call) {
    collect_if_due();
    try {
      return call();
    } catch (const OutOfMemory&) {
      collect_all();
      return call();
    }
  }

 private:
  friend class Cache;
  friend class Handle;

  void collect();
  void move_to_current_arena();

  std::shared_ptr<Cache> cache_;
  std::list<Format*>::iterator place_;
  std::shared_ptr<Generation> generation_;
  Handle* handles_ = nullptr;
  uint64_t next_collection_ = UINT64_MAX, next_eviction_ = UINT64_MAX, largest_call_ = 0;
};

// A point in an output, which collections keep alive and up to date.
class Handle {
 public:
  Handle(std::shared_ptr<Format> format, const Position& at)
      : at(at), format_(std::move(format)), next_(format_->handles_), link_(&format_->handles_) {
    if (next_) next_->link_ = &next_;
    *link_ = this;
  }
  Handle(const Handle& other) : Handle(other.format_, other.at) {}
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (next_) next_->link_ = link_;
    *link_ = next_;
  }

  const std::shared_ptr<Format>& format() const { return format_; }

  mutable Position at;

 private:
  friend class Format;

  std::shared_ptr<Format> format_;
  Handle *next_, **link_;  // In the format's list; `link_` is the pointer to this handle.
};

}  // namespace constrained
