// A step is a walk of the token trie. A dense state would visit nearly all of it, so there are three
// ways round: a stand-in with smaller counters, the differences from a similar state, and slices.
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

Steps::Steps(const TokenIndex& index, Pool& pool, Work& work, Exprs& exprs, Lexemes& lexemes)
    : index_(index),
      pool_(pool),
      work_(work),
      exprs_(exprs),
      lexemes_(lexemes),
      sets_(pool, index.words()),
      steps_(pool),
      frontiers_(pool) {
  add_exits(index.trie().children(index.trie().nodes[0]));
  root_ = intern_frontier(exits_);
}

const Step& Steps::step(const Frontier* from, Lexeme* lexeme, bool is_last) {
  return *steps_.intern(
      Hash().add(from).add(lexeme).add(is_last),
      [&](const Step& known) {
        return known.from == from && known.lexeme == lexeme && known.is_last == is_last;
      },
      [&] {
        work_.spend(Work::kNewObject);
        Step found = compute(from, lexeme, is_last);
        return pool_.make<Step>(from, lexeme, is_last, found.tokens, found.next, found.has_repeats);
      });
}

Step Steps::compute(const Frontier* from, Lexeme* lexeme, bool is_last) {
  if (lexeme->missing_bytes) return walk_frontier(from, lexeme, is_last);
  Expr* expr = lexeme->expr;
  if (Expr* clamped = exprs_.clamped(expr, index_.longest_token()); clamped != expr) {
    return step(from, lexemes_.of(clamped), is_last);
  }
  if (Expr* wider = exprs_.without_exclusions(expr); wider != expr) {
    Lexeme* base = lexemes_.of(wider);
    // With repeats, what one way through the trie loses, another may still reach.
    const Step& base_step = step(from, base, is_last);
    if (!base_step.has_repeats) return walk_differences(base_step, base, lexeme);
  }
  if (from == root_) {
    for (const Slice& slice : index_.slices()) {
      if (auto length = run_length(slice, expr, is_last))
        return walk_beside_slice(slice, *length, lexeme, is_last);
    }
  }
  return walk_frontier(from, lexeme, is_last);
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

Step Steps::walk_frontier(const Frontier* from, Lexeme* lexeme, bool is_last) {
  begin_walk();
  for (const Moves::Range& range : lexemes_.moves(lexeme).ranges) {
    visit_entries(from, range.first, range.last, range.target, nullptr);
  }
  walk(index_.trie(), is_last);
  const TokenSet* tokens = sets_.of(tokens_);
  if (from == root_) return {from, lexeme, is_last, tokens, intern_frontier(exits_)};
  size_t reached = tokens_.size() + exits_.size();
  exits_.erase(std::unique(exits_.begin(), exits_.end()), exits_.end());
  return {from, lexeme, is_last, tokens, intern_frontier(exits_), size_of(tokens) + exits_.size() < reached};
}

Step Steps::walk_beside_slice(const Slice& slice, size_t length, Lexeme* lexeme, bool is_last) {
  begin_walk();
  const Moves& moves = lexemes_.moves(lexeme);
  for (const TrieNode& node : slice.others.children(slice.others.nodes[0])) {
    if (Lexeme* next = moves.after(node.byte)) pending_.push_back({&node, next, nullptr});
  }
  walk(slice.others, is_last);
  bits_.resize(index_.words());
  std::ranges::transform(slice.tokens, index_.no_longer_than(length), bits_.begin(), std::bit_and());
  return {root_, lexeme, is_last, sets_.flipped(bits_, tokens_), intern_frontier(exits_)};
}

// Runs both lexemes side by side, and leaves each branch of the trie as soon as they meet.
Step Steps::walk_differences(const Step& base, Lexeme* base_lexeme, Lexeme* lexeme) {
  static const Moves kNoMoves = {};
  auto moves_of = [&](Lexeme* state) -> const Moves& { return state ? lexemes_.moves(state) : kNoMoves; };
  begin_walk();
  const Moves &own_moves = moves_of(lexeme), &base_moves = moves_of(base_lexeme);
  for (const Moves::Range& range : base_moves.ranges) {  // The base takes all that the lexeme does.
    for (unsigned byte = range.first; byte <= range.last;) {
      uint8_t own_range = own_moves.range_by_byte[byte], first = static_cast<uint8_t>(byte);
      uint8_t last = own_range ? std::min(range.last, own_moves.ranges[own_range - 1].last) : first;
      if (Lexeme* own = own_moves.after(first); own != range.target) {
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
    const Moves &after_own = moves_of(own), &after_other = moves_of(other);
    for (const TrieNode& child : children) {
      Visit visit{&child, after_own.after(child.byte), after_other.after(child.byte)};
      if (visit.lexeme != visit.other) pending_.push_back(visit);
    }
  }

  Step result = base;
  if (!tokens_.empty()) {
    bits_.assign(index_.words(), 0);
    base.tokens->add_to(bits_.data());
    result.tokens = sets_.flipped(bits_, tokens_);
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
    auto [node, lexeme, _] = pending_.back();
    pending_.pop_back();
    add_tokens(*node);
    if (!node->child_count) continue;
    if (lexeme->accepting && !is_last) add_exits(trie.children(*node));
    const Moves& moves = lexemes_.moves(lexeme);
    for (const TrieNode& child : trie.children(*node)) {
      if (Lexeme* next = moves.after(child.byte)) pending_.push_back({&child, next, nullptr});
    }
  }
  work_.spend(visited);
  sort_entries(exits_);
}

void Steps::visit_entries(const Frontier* from, uint8_t first, uint8_t last, Lexeme* lexeme, Lexeme* other) {
  auto entry = std::ranges::lower_bound(from->entries, uint32_t{first} << 24);
  for (; entry != from->entries.end() && *entry >> 24 <= last; ++entry) {
    pending_.push_back({&index_.trie().nodes[*entry & kNodeMask], lexeme, other});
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
