#include "lexer/dfa.hpp"

namespace constrained {

DfaState* Dfa::of(Expr* live) {
  assert(live->liveness != Liveness::Dead);
  if (!live->dfa_state) live->dfa_state = pool_.make<DfaState>(live, uint8_t{0}, live->nullable);
  return live->dfa_state;
}

DfaState* Dfa::special(TokenId token) {
  return pool_.make<DfaState>(exprs_.nothing(), uint8_t{0}, false, token);
}

// Keyed by what the missing bytes decide, so that most lead bytes share one DFA state.
DfaState* Dfa::partial(Edges by_bits, uint8_t missing_bytes) {
  if (!missing_bytes) return of(by_bits[0].target);
  Expr* table = exprs_.table(by_bits);
  return partial_.intern(
      Hash().add(table).add(missing_bytes),
      [&](const DfaState& known) { return known.expr == table && known.missing_bytes == missing_bytes; },
      [&] { return pool_.make<DfaState>(table, missing_bytes, false); });
}

// Adds the transitions on the bytes `first` to `last`. Each byte selects a block of 64^missing_bytes code
// points, and the byte `zero` the block that starts at 0. Code points below `smallest` would be overlong.
void Dfa::add_transitions(Ranges& ranges, Edges edges, char32_t smallest, uint8_t first, uint8_t last,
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
    DfaState* target;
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

const Transitions& Dfa::compute_transitions(DfaState* state) {
  Ranges ranges;
  if (state->missing_bytes) {
    add_transitions(ranges, state->expr->edges, 0, 0x80, 0xBF, 0x80, state->missing_bytes - 1);
  } else {
    EdgeList edges = exprs_.live_edges(state->expr);
    add_transitions(ranges, edges, 0, 0x00, 0x7F, 0x00, 0);
    add_transitions(ranges, edges, 0x80, 0xC2, 0xDF, 0xC0, 1);
    add_transitions(ranges, edges, 0x800, 0xE0, 0xEF, 0xE0, 2);
    add_transitions(ranges, edges, 0x10000, 0xF0, 0xF4, 0xF0, 3);
  }
  work_.spend(2 * Work::kNewObject + ranges.size());
  Transitions* transitions = pool_.make<Transitions>();
  transitions->ranges = pool_.copy(ranges);
  for (size_t at = 0; at < ranges.size(); ++at) {
    for (unsigned byte = ranges[at].first; byte <= ranges[at].last; ++byte) {
      transitions->range_by_byte[byte] = static_cast<uint8_t>(at + 1);
      transitions->bytes.add(static_cast<uint8_t>(byte));
    }
  }
  state->transitions.store(transitions, std::memory_order_release);
  return *transitions;
}

}  // namespace constrained
