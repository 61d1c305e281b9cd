// A step is a walk of the token trie. A state such as a string's body would visit nearly all of it, so
// three shortcuts come first: clamped counts, the difference from a wider state, and slices.
#include "lexer/steps.hpp"

#include <bit>

namespace constrained {
namespace {

constexpr uint32_t kNodeMask = TokenIndex::kMaxNodes - 1;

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

}  // namespace

Steps::Steps(const TokenIndex& index, Pool& pool, Work& work, Exprs& exprs, Dfa& dfa)
    : index_(index),
      pool_(pool),
      work_(work),
      exprs_(exprs),
      dfa_(dfa),
      sets_(pool, index.words()),
      steps_(pool),
      frontiers_(pool) {
  add_exits(index.trie().children(index.trie().nodes[0]));
  root_ = intern_frontier(exits_);
}

const Step& Steps::step(const Frontier* from, DfaState* state, bool is_last) {
  return *steps_.intern(
      Hash().add(from).add(state).add(is_last),
      [&](const Step& known) {
        return known.from == from && known.state == state && known.is_last == is_last;
      },
      [&] {
        work_.spend(Work::kNewObject);
        Step found = compute(from, state, is_last);
        return pool_.make<Step>(from, state, is_last, found.tokens, found.next, found.has_overlap);
      });
}

Step Steps::compute(const Frontier* from, DfaState* state, bool is_last) {
  if (state->missing_bytes) return walk_frontier(from, state, is_last);
  Expr* expr = state->expr;
  if (Expr* clamped = exprs_.clamped(expr, index_.longest_token()); clamped != expr) {
    return step(from, dfa_.of(clamped), is_last);
  }
  if (Expr* wider = exprs_.without_exclusions(expr); wider != expr) {
    DfaState* base = dfa_.of(wider);
    // Subtracting is only right if the base reached each token by one path. After `a+`, the token `aab`
    // enters as `ab` and as `b`; if only `ab` is excluded, the token must stay in the mask.
    const Step& base_step = step(from, base, is_last);
    if (!base_step.has_overlap) return walk_differences(base_step, base, state);
  }
  if (from == root_) {
    for (const Slice& slice : index_.slices()) {
      if (auto length = run_length(slice, expr, is_last))
        return walk_beside_slice(slice, *length, state, is_last);
    }
  }
  return walk_frontier(from, state, is_last);
}

// The length up to which the state takes every run of the slice's characters, provided that it takes
// no longer one and that the terminal can't end inside one.
std::optional<size_t> Steps::run_length(const Slice& slice, Expr* start, bool is_last) {
  constexpr size_t kMostStates = 64;
  std::vector<Expr*> layer{start}, next;
  for (size_t length = 0; length < Slice::kLongest; ++length, layer.swap(next)) {
    bool some_refused = false;
    next.clear();
    for (Expr* state : layer) {
      Edges edges = exprs_.edges(state);
      for (auto [first, last] : slice.characters) {
        auto edge = std::ranges::lower_bound(edges, first, {}, &Edge::last);
        for (; edge != edges.end() && edge->first <= last; first = edge++->last + 1) {
          bool alive = exprs_.alive(edge->target);
          some_refused |= edge->first > first || !alive;
          if (alive) next.push_back(edge->target);
          if (alive && (some_refused || (edge->target->nullable && !is_last))) return std::nullopt;
        }
        some_refused |= first <= last;
      }
    }
    if (some_refused) return next.empty() && length ? std::optional(length) : std::nullopt;
    sort_unique(next);
    if (next == layer) break;
    if (next.size() > kMostStates) return std::nullopt;
  }
  return Slice::kLongest;
}

Step Steps::walk_frontier(const Frontier* from, DfaState* state, bool is_last) {
  begin_walk();
  for (const Transitions::Range& range : dfa_.transitions(state).ranges) {
    visit_entries(from, range.first, range.last, range.target, nullptr);
  }
  walk(index_.trie(), is_last);
  const TokenSet* tokens = sets_.of(tokens_);
  if (from == root_) return {from, state, is_last, tokens, intern_frontier(exits_)};
  size_t reached = tokens_.size() + exits_.size();
  exits_.erase(std::unique(exits_.begin(), exits_.end()), exits_.end());
  return {from, state, is_last, tokens, intern_frontier(exits_), size_of(tokens) + exits_.size() < reached};
}

Step Steps::walk_beside_slice(const Slice& slice, size_t length, DfaState* state, bool is_last) {
  begin_walk();
  const Transitions& transitions = dfa_.transitions(state);
  for (const TrieNode& node : slice.others.children(slice.others.nodes[0])) {
    if (DfaState* next = transitions.after(node.byte)) pending_.push_back({&node, next, nullptr});
  }
  walk(slice.others, is_last);
  bits_.resize(index_.words());
  std::ranges::transform(slice.tokens, index_.no_longer_than(length), bits_.begin(), std::bit_and());
  return {root_, state, is_last, sets_.xor_of(bits_, tokens_), intern_frontier(exits_)};
}

// The base's step, less what `state` does not reach. Runs both side by side, and leaves a branch of the
// trie as soon as they are in the same DFA state.
Step Steps::walk_differences(const Step& base, DfaState* base_state, DfaState* state) {
  static const Transitions kNoTransitions = {};
  auto transitions_of = [&](DfaState* state) -> const Transitions& {
    return state ? dfa_.transitions(state) : kNoTransitions;
  };
  begin_walk();
  const Transitions &own_transitions = transitions_of(state), &base_transitions = transitions_of(base_state);
  for (const Transitions::Range& range :
       base_transitions.ranges) {  // The base takes all that the DFA state does.
    for (unsigned byte = range.first; byte <= range.last;) {
      uint8_t own_range = own_transitions.range_by_byte[byte], first = static_cast<uint8_t>(byte);
      uint8_t last = own_range ? std::min(range.last, own_transitions.ranges[own_range - 1].last) : first;
      if (DfaState* own = own_transitions.after(first); own != range.target) {
        visit_entries(base.from, first, last, own, range.target);
      }
      byte = last + 1u;
    }
  }
  while (!pending_.empty()) {
    auto [node, own, other] = pending_.back();
    pending_.pop_back();
    work_.spend(1 + node->child_count);
    if (!own) add_tokens(*node);
    if (!node->child_count) continue;
    auto children = index_.trie().children(*node);
    if (!base.is_last && (own && own->accepting) != other->accepting) add_exits(children);
    const Transitions &after_own = transitions_of(own), &after_other = transitions_of(other);
    for (const TrieNode& child : children) {
      Visit visit{&child, after_own.after(child.byte), after_other.after(child.byte)};
      if (visit.state != visit.other) pending_.push_back(visit);
    }
  }

  Step result = base;
  if (!tokens_.empty()) {
    bits_.assign(index_.words(), 0);
    base.tokens->add_to(bits_.data());
    result.tokens = sets_.xor_of(bits_, tokens_);
  }
  if (!exits_.empty()) {
    sort_entries(exits_);
    std::vector<uint32_t> entries;
    std::ranges::set_difference(base.next->entries, exits_, std::back_inserter(entries));
    result.next = intern_frontier(entries);
  }
  return result;
}

void Steps::begin_walk() {
  pending_.clear();
  tokens_.clear();
  exits_.clear();
}

void Steps::walk(const Trie& trie, bool is_last) {
  size_t visited = 0;
  for (; !pending_.empty(); ++visited) {
    auto [node, state, _] = pending_.back();
    pending_.pop_back();
    add_tokens(*node);
    if (!node->child_count) continue;
    if (state->accepting && !is_last) add_exits(trie.children(*node));
    const Transitions& transitions = dfa_.transitions(state);
    for (const TrieNode& child : trie.children(*node)) {
      if (DfaState* next = transitions.after(child.byte)) pending_.push_back({&child, next, nullptr});
    }
  }
  work_.spend(visited);
  sort_entries(exits_);
}

void Steps::visit_entries(const Frontier* from, uint8_t first, uint8_t last, DfaState* state,
                          DfaState* other) {
  auto entry = std::ranges::lower_bound(from->entries, uint32_t{first} << 24);
  for (; entry != from->entries.end() && *entry >> 24 <= last; ++entry) {
    pending_.push_back({&index_.trie().nodes[*entry & kNodeMask], state, other});
  }
}

inline void Steps::add_tokens(const TrieNode& node) {
  index_.for_each_token(node, [&](TokenId token) { tokens_.push_back(token); });
}

void Steps::add_exits(std::span<const TrieNode> children) {
  for (const TrieNode& child : children) exits_.push_back(uint32_t{child.byte} << 24 | child.place);
}

const Frontier* Steps::intern_frontier(std::span<const uint32_t> entries) {
  if (entries.empty()) return nullptr;
  return frontiers_.intern(
      Hash().add_all(entries),
      [&](const Frontier& known) { return std::ranges::equal(known.entries, entries); },
      [&] {
        Frontier* frontier = pool_.make<Frontier>(pool_.copy(entries), ByteSet(), kNodeMask);
        for (uint32_t entry : entries) {
          frontier->bytes.add(static_cast<uint8_t>(entry >> 24));
          frontier->first_node = std::min(frontier->first_node, entry & kNodeMask);
        }
        return frontier;
      });
}

}  // namespace constrained
