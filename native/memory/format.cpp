#include "memory/format.hpp"

#include "memory/copier.hpp"

namespace constrained {

const std::shared_ptr<Arena>& Cache::arena_within(size_t capacity) {
  capacity_ = capacity;
  if (is_full()) evict();
  move_some_formats();
  return arena_;
}

void Cache::evict() {
  while (!left_behind_.empty()) move_some_formats();  // So there are never more than two arenas.
  arena_ = std::make_shared<Arena>(arena_->index);
  live_bytes_ = 0;
  left_behind_.swap(current_);
}

void Cache::move_some_formats() {
  constexpr int kFormatsPerCall = 16;  // A server may hold thousands, and no call should wait for them all.
  for (int moved = 0; moved < kFormatsPerCall && !left_behind_.empty(); ++moved)
    left_behind_.front()->move_to_current_arena();
}

Format::Format(std::shared_ptr<Cache> cache, uint64_t work, uint64_t bytes)
    : cache_(std::move(cache)), generation_(std::make_shared<Generation>(cache_->arena_, work, bytes)) {
  place_ = cache_->current_.insert(cache_->current_.end(), this);
}

Format::~Format() {
  (&parser().arena() == cache_->arena_.get() ? cache_->current_ : cache_->left_behind_).erase(place_);
}

// A collection costs about what is live, and the next calls must compute again what they had cached. So the
// heap may first grow by a multiple of both. Half the room under the limit is left for the call that comes
// last.
void Format::mark_live() {
  constexpr uint64_t kLeastGrowth = 8 << 20;
  const Allowance& allowance = parser().allowance();
  uint64_t live = parser().heap().pool.bytes(),
           room = allowance.bytes - std::min<uint64_t>(bytes(), allowance.bytes);
  next_collection_ = live + std::min(std::max({kLeastGrowth, 2 * live, 4 * largest_call_}), room / 4);
  next_eviction_ = allowance.shared_bytes + room / 4;
}

void Format::allow_budget(uint32_t tokens) {
  // Another thread may be using the budget that there is, so a larger one comes with a generation of its own.
  if (generation_->budget && budget().tokens() >= tokens) return;
  if (generation_->budget) move_to_current_arena();
  generation_->budget.emplace(parser(), tokens);
}

void Format::collect() {
  static uint64_t calls = 0;
  const uint64_t interval = Cache::forced_interval;
  bool is_forced = interval && ++calls % interval == 0;
  if (cache_->is_full() || parser().allowance().shared_bytes > next_eviction_ ||
      (is_forced && calls / interval % 2))
    collect_all();
  cache_->move_some_formats();
  if (parser().allowance().largest_call > largest_call_) {
    // The limit was set before this call was known.
    uint64_t more = 4 * (parser().allowance().largest_call -
                         std::exchange(largest_call_, parser().allowance().largest_call));
    if (bytes() + more < parser().allowance().bytes / 2) next_collection_ += more;
  }
  if (parser().heap().pool.bytes() > next_collection_ || is_forced) move_to_current_arena();
}

void Format::collect_all() {
  if (&parser().arena() == cache_->arena_.get()) cache_->evict();
  move_to_current_arena();
}

// Nothing changes unless all of it succeeds.
void Format::move_to_current_arena() {
  const std::shared_ptr<Generation> old = generation_;
  const std::shared_ptr<Arena>& arena = cache_->arena_;
  const Allowance& limits = old->parser.allowance();
  auto fresh = std::make_shared<Generation>(arena, limits.units, limits.bytes);
  if (old->budget) fresh->budget.emplace(fresh->parser, old->budget->tokens());

  std::vector<Position> positions;
  Allowance unlimited{fresh->parser.heap()};
  {
    Arena::Lock locked(*arena, unlimited);
    auto old_locked = old->parser.lock();
    Copier copier(old->parser, fresh->parser);
    for (const Handle* handle = handles_; handle; handle = handle->next_) {
      Position& at = positions.emplace_back(handle->at);
      at.state = copier.copy(at.state);
      at.witness = copier.copy(at.witness);
    }
  }
  auto position = positions.begin();
  for (Handle* handle = handles_; handle; handle = handle->next_) handle->at = *position++;

  bool keeps_arena = &old->parser.arena() == arena.get();
  fresh->parser.allowance().shared_bytes =
      keeps_arena ? limits.shared_bytes.load() : unlimited.shared_bytes.load();
  cache_->live_bytes_ += unlimited.shared_bytes;
  if (!keeps_arena) cache_->current_.splice(cache_->current_.end(), cache_->left_behind_, place_);
  generation_ = std::move(fresh);
  uint64_t eviction = next_eviction_;
  mark_live();
  if (keeps_arena)
    next_eviction_ = eviction;  // What it has added to the shared heap is not known to be live.
}

}  // namespace constrained
