// A step is a walk of the token trie. A state such as a string's body would visit nearly all of it, so
// shortcuts come first: clamped counts, slices, and the difference from a similar state's step.
#include "lexer/steps.hpp"

#include <bit>

namespace constrained {
namespace {

constexpr uint32_t kNodeMask = TokenIndex::kMaxNodes - 1;
constexpr uint8_t kLetter = 'z';  // It is in every slice, and begins few keywords.

void sort_entries(std::vector<uint32_t>& entries) {
  if (entries.size() < 100) return std::sort(entries.begin(), entries.end());
  std::vector<uint32_t> other(entries.size());
  for (unsigned shift = 0; shift < 32; shift += 8) {  // A radix sort.
    std::array<uint32_t, 257> starts = {};
    for (uint32_t entry : entries) ++starts[(entry >> shift & 255) + 1];
    for (size_t digit = 1; digit < starts.size(); ++digit) starts[digit] += starts[digit - 1];
    for (uint32_t entry : entries) other[starts[entry >> shift & 255]++] = entry;
    entries.swap(other);
  }
}

size_t size_of(const TokenSet* set) {
  size_t size = 0;
  if (!set) return size;
  for (uint32_t word : set->dense) size += std::popcount(word);
  for (const auto& word : set->sparse) size += std::popcount(word.bits);
  return size;
}

// Whether one of the bytes may begin a character of the slice.
bool may_begin(const ByteSet& bytes, const Slice& slice) {
  for (auto [first, last] : slice.characters) {
    if (last >= 0x80 && bytes.words[3]) return true;
    for (char32_t each = first; each <= last && each < 0x80; ++each) {
      if (bytes.has(static_cast<uint8_t>(each))) return true;
    }
  }
  return false;
}

}  // namespace

Steps::Steps(const TokenIndex& index, Heaps& heaps, Work& work, Exprs& exprs, Dfa& dfa)
    : index_(index), heaps_(heaps), work_(work), exprs_(exprs), dfa_(dfa), sets_(work, index.words()) {
  no_bytes_ = intern({});
  all_bytes_ = intern({{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}});
  add_exits(index.trie().children(index.trie().nodes[0]), all_bytes_);
  root_ = intern_frontier(exits_);
}

const ByteSet* Steps::intern(const ByteSet& bytes) {
  return &heaps_.shared.table<Memo<ByteSet, ByteSet>>().get(bytes, [&] { return bytes; });
}

const Step& Steps::step(const Frontier* from, DfaState* state, const ByteSet* follow) {
  Heap& heap = heaps_.of(from->is_local || state->is_local());
  return *heap.table<InternTable<Step>>().intern(
      Hash().add(from).add(state).add(follow),
      [&](const Step& known) { return known.from == from && known.state == state && known.follow == follow; },
      [&] {
        work_.spend(Work::kNewObject);
        Step found = compute(from, state, follow);
        return heap.pool.make<Step>(from, state, follow, found.tokens, found.next, found.has_overlap,
                                    found.slice, found.takes_any_run);
      });
}

Step Steps::compute(const Frontier* from, DfaState* state, const ByteSet* follow) {
  if (state->missing_bytes) return walk_frontier(from, state, follow);
  Expr* expr = state->expr;
  if (Expr* clamped = exprs_.clamped(expr, index_.longest_token()); clamped != expr) {
    Step same = step(from, dfa_.of(clamped), follow);
    same.takes_any_run = false;  // Clamping may have removed a limit on the runs.
    return same;
  }
  if (Expr* wider = exprs_.without_exclusions(expr); wider != expr) {
    // Subtracting is only right if the base reached each token by one path. After `a+`, the token `aab`
    // enters as `ab` and as `b`; if only `ab` is excluded, the token must stay in the mask.
    if (const Step& base = step(from, dfa_.of(wider), follow); !base.has_overlap) {
      // A few excluded texts can't make a dead end of a run that may go on for ever.
      return walk_differences(base, state,
                              base.takes_any_run && Exprs::excludes_few_texts(expr) ? base.slice : nullptr);
    }
  }
  if (from != root_) return walk_frontier(from, state, follow);
  if (auto found = from_smaller_counts(state, follow)) return *found;
  for (const Slice& slice : index_.slices()) {
    auto length = run_length(slice, expr, follow);
    if (!length) continue;
    auto found = *length >= Slice::kLongest ? from_loop(slice, state, follow) : std::nullopt;
    return found ? *found : walk_beside_slice(slice, *length, state, follow);
  }
  return walk_frontier(from, state, follow);
}

// A count that only the longest tokens can exceed changes the step for those alone.
std::optional<Step> Steps::from_smaller_counts(DfaState* state, const ByteSet* follow) {
  if (!dfa_.after(state, kLetter)) return std::nullopt;  // It takes few tokens, so a walk is cheap.
  for (uint32_t reach = index_.longest_token();
       state->expr->features & kLargeCount && reach > Slice::kLongest;) {
    reach = std::max<uint32_t>(Slice::kLongest, std::min(reach, TrieNode::kVeryLong) * 3 / 4);
    Expr* clamped = exprs_.clamped(state->expr, reach);
    if (clamped == state->expr) continue;
    const Step& base = step(root_, dfa_.of(clamped), follow);
    return walk_differences(base, state, base.slice, reach);
  }
  return std::nullopt;
}

// A state such as `[a-z]+` or `.*x|y` falls into a loop after a letter or two, and from there the two are the
// same.
std::optional<Step> Steps::from_loop(const Slice& slice, DfaState* state, const ByteSet* follow) {
  DfaState* loop = dfa_.after(dfa_.after(state, kLetter), kLetter);
  if (loop == state || dfa_.after(loop, kLetter) != loop) return std::nullopt;
  const Step& base = step(root_, loop, follow);
  return base.slice == &slice ? std::optional(walk_differences(base, state, &slice)) : std::nullopt;
}

// The length up to which the state takes every run of the slice's characters, provided that it takes
// no longer one and that no token can leave it inside one. kUnbounded if the runs have no limit.
std::optional<size_t> Steps::run_length(const Slice& slice, Expr* start, const ByteSet* follow) {
  constexpr size_t kMostStates = 64;
  const bool may_leave = follow != no_bytes_ && may_begin(*follow, slice);
  std::vector<Expr*> layer{start}, next;
  for (size_t length = 0; length < Slice::kLongest; ++length, layer.swap(next)) {
    bool some_refused = false;
    next.clear();
    for (Expr* state : layer) {
      Edges edges = exprs_.edges(state);
      if (slice.refuses_controls && !edges.empty() && edges[0].first < ' ') return std::nullopt;
      for (auto [first, last] : slice.characters) {
        auto edge = std::ranges::lower_bound(edges, first, {}, &Edge::last);
        for (; edge != edges.end() && edge->first <= last; first = edge++->last + 1) {
          bool alive = exprs_.alive(edge->target);
          some_refused |= edge->first > first || !alive;
          if (alive) next.push_back(edge->target);
          if (alive && (some_refused || (edge->target->nullable && may_leave))) return std::nullopt;
        }
        some_refused |= first <= last;
      }
    }
    if (some_refused) return next.empty() && length ? std::optional(length) : std::nullopt;
    sort_unique(next);
    if (next == layer) return kUnbounded;
    if (next.size() > kMostStates) return std::nullopt;
  }
  return Slice::kLongest;
}

Step Steps::walk_frontier(const Frontier* from, DfaState* state, const ByteSet* follow) {
  begin_walk(from, state);
  for (const Transitions::Range& range : dfa_.transitions(state).ranges) {
    visit_entries(from, range.first, range.last, range.target, nullptr);
  }
  walk(index_.trie(), follow);
  const TokenSet* tokens = sets_.of(heaps_.of(is_local_), tokens_);
  if (from == root_) return {from, state, follow, tokens, intern_frontier(exits_)};
  size_t reached = tokens_.size() + exits_.size();
  exits_.erase(std::unique(exits_.begin(), exits_.end()), exits_.end());
  return {from, state, follow, tokens, intern_frontier(exits_), size_of(tokens) + exits_.size() < reached};
}

Step Steps::walk_beside_slice(const Slice& slice, size_t length, DfaState* state, const ByteSet* follow) {
  begin_walk(root_, state);
  const Transitions& transitions = dfa_.transitions(state);
  for (const TrieNode& node : slice.others.children(slice.others.nodes[0])) {
    if (DfaState* next = transitions.after(node.byte)) pending_.push_back({&node, next, nullptr});
  }
  walk(slice.others, follow);
  bits_.resize(index_.words());
  std::ranges::transform(slice.tokens, index_.no_longer_than(std::min(length, Slice::kLongest)),
                         bits_.begin(), std::bit_and());
  const TokenSet* tokens = sets_.xor_of(heaps_.of(is_local_), bits_, tokens_);
  return {root_,
          state,
          follow,
          tokens,
          intern_frontier(exits_),
          false,
          length >= Slice::kLongest ? &slice : nullptr,
          length == kUnbounded};
}

// The base's step, changed where `state` differs from the base's state. Runs both side by side, and leaves a
// branch of the trie as soon as they meet. They are known to treat alike the tokens of a slice, and those up
// to a length.
Step Steps::walk_differences(const Step& base, DfaState* state, const Slice* alike_on, uint32_t alike_up_to) {
  begin_walk(base.from, state);
  const Trie& trie = alike_on ? alike_on->others : index_.trie();
  DfaState* base_state = base.state;
  auto visit = [&](const TrieNode& node, DfaState* own, DfaState* other) {
    if (node.longest <= alike_up_to) return;
    if (own) own = dfa_.peek(own, node.byte);
    if (other) other = dfa_.transitions(other).after(node.byte);
    if (own != other) pending_.push_back({&node, own, other});
  };
  if (base.from == root_) {
    for (const TrieNode& node : trie.children(trie.nodes[0])) visit(node, state, base_state);
  } else {
    // Here the base takes all that the state does.
    const Transitions& own = dfa_.transitions(state);
    for (const Transitions::Range& range : dfa_.transitions(base_state).ranges) {
      for (unsigned first = range.first, last; first <= range.last; first = last + 1) {
        const Transitions::Range* own_range = own.range_of(static_cast<uint8_t>(first));
        last = own_range ? std::min(range.last, own_range->last) : first;
        if (DfaState* target = own_range ? own_range->target : nullptr; target != range.target)
          visit_entries(base.from, static_cast<uint8_t>(first), static_cast<uint8_t>(last), target,
                        range.target);
      }
    }
  }
  while (!pending_.empty()) {
    auto [node, own, other] = pending_.back();
    pending_.pop_back();
    work_.spend(1 + node->child_count);
    if (!own || !other) add_tokens(*node);
    if (base.follow != no_bytes_ && (own && own->accepting) != (other && other->accepting))
      add_exits(trie.children(*node), base.follow);
    for (const TrieNode& child : trie.children(*node)) visit(child, own, other);
  }

  Step result{base.from, state, base.follow, base.tokens, base.next, false, alike_on};
  if (!tokens_.empty())
    result.tokens = sets_.xor_of(heaps_.of(is_local_), base.tokens ? *base.tokens : TokenSet(), tokens_);
  if (!exits_.empty()) {
    sort_entries(exits_);
    std::vector<uint32_t> entries;
    std::ranges::set_symmetric_difference(base.next ? base.next->entries : std::span<const uint32_t>(),
                                          exits_, std::back_inserter(entries));
    result.next = intern_frontier(entries);
  }
  return result;
}

void Steps::begin_walk(const Frontier* from, const DfaState* state) {
  is_local_ = from->is_local || state->is_local();
  pending_.clear();
  tokens_.clear();
  exits_.clear();
  duplicated_.clear();
}

// Breadth first, so that the processor can work on several nodes at once. Whether a child is taken, ends a
// token or has children of its own is hard to predict, so it is always written to both lists, and only their
// ends depend on it.
void Steps::walk(const Trie& trie, const ByteSet* follow) {
  constexpr size_t kMostChildren = 256, kBatch = 64;
  for (const Visit& visit : pending_) add_tokens(*visit.node);
  size_t visited = pending_.size(), waiting = pending_.size(), found = tokens_.size();
  std::array<Visit, kBatch> batch;
  while (waiting) {
    const size_t count = std::min(waiting, kBatch);
    std::copy_n(&pending_[waiting -= count], count, batch.begin());
    for (const auto& [node, state, _] : std::span(batch).first(count)) {
      if (pending_.size() < waiting + kMostChildren) pending_.resize(waiting + 2 * kMostChildren);
      if (tokens_.size() < found + kMostChildren) tokens_.resize(2 * found + kMostChildren);
      const std::span<const TrieNode> children = trie.children(*node);
      if (children.empty()) continue;
      if (state->accepting && follow != no_bytes_) add_exits(children, follow);
      const Transitions transitions = dfa_.transitions(state);
      Visit* pending = pending_.data();
      TokenId* tokens = tokens_.data();
      for (const TrieNode& child : children) {
        DfaState* next = transitions.after(child.byte);
        pending[waiting].node = &child;
        pending[waiting].state = next;
        waiting += (next != nullptr) & (child.child_count != 0);
        tokens[found] = child.token;
        found += (next != nullptr) & (child.token != kNoToken);
        if (child.has_duplicates && next) duplicated_.push_back(&child);
      }
      visited += children.size();
    }
  }
  tokens_.resize(found);
  for (const TrieNode* node : duplicated_) {
    index_.for_each_token(*node, [&](TokenId token) {
      if (token != node->token) tokens_.push_back(token);
    });
  }
  work_.spend(visited);
  sort_entries(exits_);
}

void Steps::visit_entries(const Frontier* from, uint8_t first, uint8_t last, DfaState* state,
                          DfaState* other) {
  from->for_each_node(index_.trie(), first, last,
                      [&](const TrieNode& node) { pending_.push_back({&node, state, other}); });
}

inline void Steps::add_tokens(const TrieNode& node) {
  index_.for_each_token(node, [&](TokenId token) { tokens_.push_back(token); });
}

void Steps::add_exits(std::span<const TrieNode> children, const ByteSet* follow) {
  for (const TrieNode& child : children) {
    if (follow->has(child.byte)) exits_.push_back(uint32_t{child.byte} << 24 | child.place);
  }
}

const Frontier* Steps::intern_frontier(std::span<const uint32_t> entries) {
  if (entries.empty()) return nullptr;
  Hash hash = Hash().add_all(entries);
  auto equal = [&](const Frontier& known) { return std::ranges::equal(known.entries, entries); };
  // The steps from a shared frontier are shared too.
  if (auto* shared = is_local_ ? heaps_.shared.table<InternTable<Frontier>>().find(hash, equal) : nullptr)
    return shared;
  Heap& heap = heaps_.of(is_local_);
  return heap.table<InternTable<Frontier>>().intern(hash, equal, [&] {
    Frontier* frontier = heap.pool.make<Frontier>(heap.pool.copy(entries), ByteSet(), kNodeMask, is_local_);
    for (uint32_t entry : entries) {
      frontier->bytes.add(static_cast<uint8_t>(entry >> 24));
      frontier->first_node = std::min(frontier->first_node, entry & kNodeMask);
    }
    return frontier;
  });
}

}  // namespace constrained
