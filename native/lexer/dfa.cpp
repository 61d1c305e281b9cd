#include "lexer/dfa.hpp"

#include <utility>

namespace constrained {

DfaState* Dfa::of(Expr* live) {
  assert(live->liveness != Liveness::Dead);
  if (!live->dfa_state)
    live->dfa_state = heaps_.of(live->is_local).pool.make<DfaState>(live, uint8_t{0}, live->nullable);
  return live->dfa_state;
}

DfaState* Dfa::special(TokenId token) {
  return heaps_.local->pool.make<DfaState>(exprs_.nothing(), uint8_t{0}, false, false, token);
}

// Keyed by what the missing bytes decide, so that most lead bytes share one DFA state.
DfaState* Dfa::partial(Expr* table, uint8_t missing_bytes) {
  Heap& heap = heaps_.of(table->is_local);
  return heap.table<InternTable<DfaState>>().intern(
      Hash().add(table).add(missing_bytes),
      [&](const DfaState& known) { return known.expr == table && known.missing_bytes == missing_bytes; },
      [&] { return heap.pool.make<DfaState>(table, missing_bytes, false); });
}

DfaState* Dfa::partial(Edges by_bits, uint8_t missing_bytes) {
  return missing_bytes ? partial(exprs_.table(by_bits), missing_bytes) : of(by_bits[0].target);
}

DfaState* Dfa::after(DfaState* state, uint8_t byte) {
  // A local state, such as one value of a count, is mostly passed once. It needs no table for that.
  return state->is_local() && !std::exchange(state->was_passed, true) ? peek(state, byte)
                                                                      : transitions(state).after(byte);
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
  Ranges& ranges = ranges_;
  ranges.assign(1, {});  // See Transitions::after.
  if (Expr* expr = state->expr; expr->kind == Kind::Concat && expr->head()->is_ascii_character()) {
    // Most states lie inside a key or a keyword, and need no derivative.
    const auto byte = static_cast<uint8_t>(expr->head()->edges[0].first);
    if (exprs_.alive(expr->tail())) ranges.push_back({byte, byte, of(expr->tail())});
  } else if (state->missing_bytes) {
    add_transitions(ranges, state->expr->edges, 0, 0x80, 0xBF, 0x80, state->missing_bytes - 1);
  } else {
    EdgeList edges = exprs_.live_edges(state->expr);
    add_transitions(ranges, edges, 0, 0x00, 0x7F, 0x00, 0);
    add_transitions(ranges, edges, 0x80, 0xC2, 0xDF, 0xC0, 1);
    add_transitions(ranges, edges, 0x800, 0xE0, 0xEF, 0xE0, 2);
    add_transitions(ranges, edges, 0x10000, 0xF0, 0xF4, 0xF0, 3);
  }
  work_.spend(Work::kNewObject + ranges.size());
  Pool& pool = heaps_.of(state->is_local()).pool;
  auto* transitions = pool.make<Transitions>(pool.copy(ranges).subspan(1),
                                             table_for(std::span(ranges).subspan(1), state->is_local()));
  state->transitions.store(transitions, std::memory_order_release);
  return *transitions;
}

const ByteRanges* Dfa::table_for(std::span<const Transitions::Range> ranges, bool is_local) {
  std::array<std::array<uint8_t, 2>, 256> buffer;
  std::span bounds(buffer.data(), ranges.size());
  for (size_t at = 0; at < ranges.size(); ++at) bounds[at] = {ranges[at].first, ranges[at].last};
  Heap& heap = heaps_.of(is_local);
  return heap.table<InternTable<ByteRanges>>().intern(
      Hash().add_all(bounds),
      [&](const ByteRanges& known) { return std::ranges::equal(known.bounds, bounds); },
      [&] {
        work_.spend(Work::kNewObject);
        ByteRanges* table = heap.pool.make<ByteRanges>();
        table->bounds = heap.pool.copy(bounds);
        for (size_t at = 0; at < bounds.size(); ++at) {
          for (unsigned byte = bounds[at][0]; byte <= bounds[at][1]; ++byte) {
            table->number_of[byte] = static_cast<uint8_t>(at + 1);
            table->bytes.add(static_cast<uint8_t>(byte));
          }
        }
        return table;
      });
}

}  // namespace constrained
