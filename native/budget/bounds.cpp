#include "budget/bounds.hpp"

namespace constrained {
namespace {

constexpr uint64_t kRestOfCharacter = 3, kLongestEscape = 12;

}  // namespace

Bounds::Bounds(Arena& arena) : arena_(arena) {
  const Trie& trie = arena.index->trie();
  for (const TrieNode& node : trie.children(trie.nodes[0])) single_bytes_[node.byte] = node.token != kNoToken;
  for (unsigned byte = ' '; byte < 0xC0; ++byte) has_common_bytes_ &= single_bytes_[byte] || byte == 0x7F;
}

uint32_t Bounds::ending_bound(const DfaState* dfa_state) {
  if (!has_common_bytes_) return kUnbounded;
  uint64_t bytes =
      dfa_state->missing_bytes ? after_any(dfa_state->expr->edges) : ending_bound(dfa_state->expr, {});
  return static_cast<uint32_t>(std::min<uint64_t>(bytes + kRestOfCharacter, kUnbounded));
}

uint64_t Bounds::ending_bound(Expr* expr, Spelling spelling) {
  if (auto known = known_.find({expr, spelling}); known != known_.end()) return known->second;
  uint64_t bytes = std::min<uint64_t>(compute(expr, spelling), kUnbounded);
  return known_[{expr, spelling}] = bytes;
}

uint64_t Bounds::compute(Expr* expr, Spelling spelling) {
  arena_.work.spend(1 + expr->parts.size() + expr->edges.size());
  if (expr->features & kAssertion) return kUnbounded;
  uint64_t bytes = 0;
  switch (expr->kind) {
    case Kind::Empty:
      return 0;
    case Kind::Substring:
      return spelling.narrow ? kUnbounded : 0;
    case Kind::Table:
      bytes = kUnbounded;
      for (const Edge& edge : expr->edges) bytes = std::min(bytes, length(edge, spelling));
      return bytes;
    case Kind::Concat:
      for (; expr->kind == Kind::Concat; expr = expr->tail()) {
        arena_.work.spend(1);
        Expr* head = expr->head();
        bytes += head->kind == Kind::Table ? compute(head, spelling) : ending_bound(head, spelling);
      }
      return bytes + ending_bound(expr, spelling);
    case Kind::Alt:
      for (Expr* part : expr->parts) bytes = std::max(bytes, ending_bound(part, spelling));
      return bytes;
    case Kind::Repeat:
      return ending_bound(expr->body(), spelling) * std::max(expr->least(), 1u);
    case Kind::Shortest:
      return ending_bound(expr->body(), spelling);
    case Kind::Not:
    case Kind::And:
      if (spelling.narrow) return kUnbounded;
      bytes = by_lengths(expr, spelling);
      return bytes < kUnbounded ? bytes : explore(expr, spelling);
    case Kind::JsonBody:
    case Kind::JsonEscape:
      if (spelling != Spelling()) return kUnbounded;
      return kLongestEscape + ending_bound(expr->body(), {true, false}) + 1;
    case Kind::JsonHex:
      return spelling != Spelling() ? kUnbounded : kLongestEscape + after_any(expr->body()->edges);
    default:
      return kUnbounded;
  }
}

uint64_t Bounds::by_lengths(Expr* expr, Spelling spelling) {
  // Any text that is longer than all the excluded ones will do.
  if (expr->kind == Kind::Not) return uint64_t{expr->body()->max_length} + 1;
  // A pattern under a length bound. If each character class in it has a one-byte member, every ending has a
  // twin of the same length in one-byte characters, which the length bound takes too.
  if (expr->parts.size() != 2) return kUnbounded;
  Expr *bound = expr->parts[0], *pattern = expr->parts[1];
  if (!arena_.exprs.is_length_bound(bound)) std::swap(bound, pattern);
  if (!arena_.exprs.is_length_bound(bound)) return kUnbounded;
  uint64_t bytes = ending_bound(pattern, {spelling.in_json, true});
  return bytes == kUnbounded || !bound->least() ? bytes : expr->max_length;
}

// Builds the automaton of an intersection or complement, if it is small, and takes its longest distance to
// an accepting state. Derivatives that have a bound of their own are not followed further.
uint64_t Bounds::explore(Expr* start, Spelling spelling) {
  constexpr size_t kMostStates = 600;
  if (!arena_.exprs.alive(start)) return 0;
  std::vector<std::pair<Expr*, EdgeList>> open{{start, {}}};
  std::unordered_map<Expr*, uint64_t> to_end{{start, kUnbounded}};
  for (size_t at = 0; at < open.size() && open.size() <= kMostStates; ++at) {
    EdgeList edges = arena_.exprs.live_edges(open[at].first);
    arena_.work.spend(1 + edges.size());
    for (Expr* target : edges | std::views::transform(&Edge::target)) {
      if (to_end.contains(target)) continue;
      bool is_open = (target->kind == Kind::And || target->kind == Kind::Not) &&
                     !known_.contains({target, spelling}) && by_lengths(target, spelling) >= kUnbounded;
      to_end[target] = is_open ? kUnbounded : ending_bound(target, spelling);
      if (is_open) open.push_back({target, {}});
    }
    open[at].second = std::move(edges);
  }
  for (bool improved = open.size() <= kMostStates; std::exchange(improved, false);) {
    for (const auto& [state, edges] : open | std::views::reverse) {
      arena_.work.spend(1 + edges.size());
      uint64_t bytes = state->nullable ? 0 : kUnbounded;
      for (const Edge& edge : edges) bytes = std::min(bytes, length(edge, spelling) + to_end[edge.target]);
      improved |= bytes < std::exchange(to_end[state], bytes);
    }
  }
  uint64_t bytes = std::ranges::max(to_end | std::views::values);
  for (const auto& [state, _] : open) known_[{state, spelling}] = bytes;
  return bytes;
}

uint64_t Bounds::after_any(Edges edges) {
  uint64_t bytes = 0;
  for (const Edge& edge : edges) bytes = std::max(bytes, ending_bound(edge.target, {}));
  return bytes;
}

uint64_t Bounds::length(const Edge& edge, Spelling spelling) const {
  return std::min(length(edge.first, spelling), length(std::clamp(U'a', edge.first, edge.last), spelling));
}

uint64_t Bounds::length(char32_t character, Spelling spelling) const {
  bool is_escaped = spelling.in_json && (character < ' ' || character == '"' || character == '\\');
  if (character < 0x80 && !is_escaped && single_bytes_[character]) return 1;
  if (spelling.narrow) return kUnbounded;
  if (spelling.in_json) return character > 0xFFFF ? kLongestEscape : kLongestEscape / 2;
  if (character < 0x80) return kUnbounded;
  unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  return single_bytes_[(0xFF80 >> more & 0xFF) | character >> 6 * more] ? more + 1 : kUnbounded;
}

}  // namespace constrained
