#include "lexer/lexeme.hpp"

namespace constrained {

Lexeme* Lexemes::of(Expr* live) {
  if (!live->lexeme) live->lexeme = pool_.make<Lexeme>(live, uint8_t{0}, live->nullable);
  return live->lexeme;
}

Lexeme* Lexemes::special(TokenId token) {
  return pool_.make<Lexeme>(exprs_.nothing(), uint8_t{0}, false, token);
}

// Keyed by what the missing bytes decide, so that most lead bytes share one lexeme.
Lexeme* Lexemes::partial(Edges by_bits, uint8_t missing_bytes) {
  if (!missing_bytes) return of(by_bits[0].target);
  Expr* table = exprs_.table(by_bits);
  return partial_.intern(
      Hash().add(table).add(missing_bytes),
      [&](const Lexeme& known) { return known.expr == table && known.missing_bytes == missing_bytes; },
      [&] { return pool_.make<Lexeme>(table, missing_bytes, false); });
}

// Adds the moves on the bytes `first` to `last`. Each stands for a block of values, the byte `zero` for
// the block that starts at 0; values below `smallest` have a shorter spelling.
void Lexemes::add_moves(Ranges& ranges, Edges edges, char32_t smallest, uint8_t first, uint8_t last,
                        uint8_t zero, uint8_t missing_bytes) {
  const unsigned shift = 6 * missing_bytes;
  for (unsigned byte = first; byte <= last;) {
    char32_t start = std::max<char32_t>(smallest, (byte - zero) << shift);
    auto edge = std::ranges::lower_bound(edges, start, {}, &Edge::last);
    if (edge == edges.end()) return;
    byte = std::max<unsigned>(byte, zero + (edge->first >> shift));
    if (byte > last) return;
    char32_t base = (byte - zero) << shift, size = 1 << shift;
    unsigned until = byte;
    Lexeme* target;
    if (std::max(edge->first, smallest) <= base && edge->last >= base + size - 1) {
      until = std::min<unsigned>(last, zero + ((edge->last + 1) >> shift) - 1);
      target = partial(std::array{Edge{0, size - 1, edge->target}}, missing_bytes);
    } else {
      char32_t skipped = smallest > base ? smallest - base : 0;
      EdgeList by_bits = window(edges, base + skipped, base + size - 1);
      for (Edge& inside : by_bits) inside = {inside.first + skipped, inside.last + skipped, inside.target};
      target = partial(by_bits, missing_bytes);
    }
    ranges.push_back({static_cast<uint8_t>(byte), static_cast<uint8_t>(until), target});
    byte = until + 1;
  }
}

const Moves& Lexemes::compute_moves(Lexeme* lexeme) {
  Ranges ranges;
  if (lexeme->missing_bytes) {
    add_moves(ranges, lexeme->expr->edges, 0, 0x80, 0xBF, 0x80, lexeme->missing_bytes - 1);
  } else {
    EdgeList edges = exprs_.live_edges(lexeme->expr);
    add_moves(ranges, edges, 0, 0x00, 0x7F, 0x00, 0);
    add_moves(ranges, edges, 0x80, 0xC2, 0xDF, 0xC0, 1);
    add_moves(ranges, edges, 0x800, 0xE0, 0xEF, 0xE0, 2);
    add_moves(ranges, edges, 0x10000, 0xF0, 0xF4, 0xF0, 3);
  }
  work_.spend(2 * Work::kNewObject + ranges.size());
  Moves* moves = pool_.make<Moves>();
  moves->ranges = pool_.copy(ranges);
  for (size_t at = 0; at < ranges.size(); ++at) {
    for (unsigned byte = ranges[at].first; byte <= ranges[at].last; ++byte) {
      moves->range_by_byte[byte] = static_cast<uint8_t>(at + 1);
      moves->bytes.add(static_cast<uint8_t>(byte));
    }
  }
  lexeme->moves.store(moves, std::memory_order_release);
  return *moves;
}

}  // namespace constrained
