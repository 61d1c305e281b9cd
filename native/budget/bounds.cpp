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

uint32_t Bounds::farthest(const Lexeme* lexeme) {
  if (!has_common_bytes_) return kUnbounded;
  uint64_t bytes = lexeme->missing_bytes ? after_any(lexeme->expr->edges) : farthest(lexeme->expr, {});
  return static_cast<uint32_t>(std::min<uint64_t>(bytes + kRestOfCharacter, kUnbounded));
}

uint64_t Bounds::farthest(const Expr* expr, Spelling spelling) {
  if (auto known = known_.find({expr, spelling}); known != known_.end()) return known->second;
  uint64_t bytes = std::min<uint64_t>(compute(expr, spelling), kUnbounded);
  return known_[{expr, spelling}] = bytes;
}

uint64_t Bounds::compute(const Expr* expr, Spelling spelling) {
  arena_.work.spend(1 + expr->parts.size() + expr->edges.size());
  if (expr->holds & kAssertion) return kUnbounded;
  uint64_t bytes = 0;
  switch (expr->kind) {
    case Kind::Empty:
      return 0;
    case Kind::Substring:
      return spelling.narrow ? kUnbounded : 0;
    case Kind::Table:
      bytes = kUnbounded;
      for (const Edge& edge : expr->edges) {
        bytes = std::min(bytes, length(edge.first, spelling));
        if (edge.first < 'a') bytes = std::min(bytes, length(std::min(edge.last, U'a'), spelling));
      }
      return bytes;
    case Kind::Concat:
      for (; expr->kind == Kind::Concat; expr = expr->tail()) {
        arena_.work.spend(1);
        const Expr* head = expr->head();
        bytes += head->kind == Kind::Table ? compute(head, spelling) : farthest(head, spelling);
      }
      return bytes + farthest(expr, spelling);
    case Kind::Alt:
      for (const Expr* part : expr->parts) bytes = std::max(bytes, farthest(part, spelling));
      return bytes;
    case Kind::Repeat:
      return farthest(expr->body(), spelling) * std::max(expr->least(), 1u);
    case Kind::Shortest:
      return farthest(expr->body(), spelling);
    case Kind::Not:  // Any text that is longer than all the excluded ones will do.
      return spelling.narrow ? kUnbounded : uint64_t{expr->body()->max_length} + 1;
    case Kind::And: {
      // Where every character has a narrow stand-in, an ending of the right length has one too.
      if (expr->parts.size() != 2) return kUnbounded;
      const Expr *bound = expr->parts[0], *pattern = expr->parts[1];
      if (!arena_.exprs.is_length_bound(bound)) std::swap(bound, pattern);
      if (spelling.narrow || !arena_.exprs.is_length_bound(bound)) return kUnbounded;
      bytes = farthest(pattern, {spelling.in_json, true});
      return bytes == kUnbounded || !bound->least() ? bytes : expr->max_length;
    }
    case Kind::JsonBody:
    case Kind::JsonEscape:
      if (spelling != Spelling()) return kUnbounded;
      return kLongestEscape + farthest(expr->body(), {true, false}) + 1;
    case Kind::JsonHex:
      return spelling != Spelling() ? kUnbounded : kLongestEscape + after_any(expr->body()->edges);
    default:
      return kUnbounded;
  }
}

uint64_t Bounds::after_any(Edges edges) {
  uint64_t bytes = 0;
  for (const Edge& edge : edges) bytes = std::max(bytes, farthest(edge.target, {}));
  return bytes;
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
