// The lazy DFA over UTF-8 bytes. A state is a live expression, or a point inside a multi-byte character
// that leads to live ones, so no transition enters a dead end. Transitions are built on first use.
#pragma once

#include "lexer/token_index.hpp"
#include "regex/expr.hpp"

namespace constrained {

struct ByteSet {
  std::array<uint64_t, 4> words = {};

  void add(uint8_t byte) { words[byte / 64] |= uint64_t{1} << byte % 64; }
  void add(const ByteSet& other) {
    for (size_t at = 0; at < words.size(); ++at) words[at] |= other.words[at];
  }
  bool has(uint8_t byte) const { return words[byte / 64] >> byte % 64 & 1; }
  int size() const {
    return std::popcount(words[0]) + std::popcount(words[1]) + std::popcount(words[2]) +
           std::popcount(words[3]);
  }
  bool overlaps(const ByteSet& other) const {
    return (words[0] & other.words[0]) | (words[1] & other.words[1]) | (words[2] & other.words[2]) |
           (words[3] & other.words[3]);
  }
};

// Which range of bytes each byte is in. Many states have the same ranges, and share this table.
struct ByteRanges {
  std::span<const std::array<uint8_t, 2>> bounds;
  ByteSet bytes;
  std::array<uint8_t, 256> number_of;  // From 1; 0 is no range.
};

struct Transitions {
  struct Range {
    uint8_t first, last;
    DfaState* target;
  };

  std::span<const Range> ranges;
  const ByteRanges* table;

  const ByteSet& bytes() const { return table->bytes; }
  const Range* range_of(uint8_t byte) const {
    return table->number_of[byte] ? &ranges[table->number_of[byte] - 1] : nullptr;
  }
  // Without a branch: the range before the first has no target.
  DfaState* after(uint8_t byte) const { return (ranges.data() - 1)[table->number_of[byte]].target; }
};

struct DfaState {
  Expr* expr;             // Inside a character: a table by the value of its missing bits.
  uint8_t missing_bytes;  // of the character
  bool accepting;
  bool was_passed = false;           // See Dfa::after.
  TokenId special_token = kNoToken;  // If set, this alone is what the DFA state matches.
  std::atomic<const Transitions*> transitions = nullptr;
  bool is_local() const { return expr->is_local || special_token != kNoToken; }
};

class Dfa {
 public:
  Dfa(Heaps& heaps, Work& work, Exprs& exprs) : heaps_(heaps), work_(work), exprs_(exprs) {}

  DfaState* of(Expr* live);
  DfaState* special(TokenId token);
  // The state inside a character, given a table by the value of its missing bits.
  DfaState* partial(Expr* table, uint8_t missing_bytes);

  const Transitions& transitions(DfaState* state) {
    const Transitions* known = state->transitions.load(std::memory_order_relaxed);
    return known ? *known : compute_transitions(state);
  }

  // Null if the bytes lead nowhere.
  DfaState* after(DfaState* state, uint8_t byte);
  // The same, but it builds no transitions for an ASCII byte.
  DfaState* peek(DfaState* state, uint8_t byte) {
    if (const Transitions* known = state->transitions.load(std::memory_order_relaxed))
      return known->after(byte);
    if (state->missing_bytes || byte >= 0x80) return compute_transitions(state).after(byte);
    Expr* target = target_of(exprs_.edges(state->expr), byte);
    return target && exprs_.alive(target) ? of(target) : nullptr;
  }
  DfaState* after(DfaState* state, std::string_view bytes) {
    for (size_t at = 0; state && at < bytes.size(); ++at)
      state = after(state, static_cast<uint8_t>(bytes[at]));
    return state;
  }

 private:
  using Ranges = std::vector<Transitions::Range>;

  const Transitions& compute_transitions(DfaState* state);
  void add_transitions(Ranges& ranges, Edges edges, char32_t smallest, uint8_t first, uint8_t last,
                       uint8_t zero, uint8_t missing_bytes);
  DfaState* partial(Edges by_bits, uint8_t missing_bytes);
  const ByteRanges* table_for(std::span<const Transitions::Range> ranges, bool is_local);

  Heaps& heaps_;
  Work& work_;
  Exprs& exprs_;
  Ranges ranges_;  // Those of the state in progress.
};

}  // namespace constrained
