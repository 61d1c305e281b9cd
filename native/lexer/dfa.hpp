// The lazy DFA over UTF-8 bytes. A state is a live expression, or a point inside a multi-byte character
// that leads to live ones, so no transition enters a dead end. Transitions are built on first use.
#pragma once

#include "lexer/token_index.hpp"
#include "regex/expr.hpp"

namespace constrained {

struct ByteSet {
  std::array<uint64_t, 4> words = {};

  void add(uint8_t byte) { words[byte / 64] |= uint64_t{1} << byte % 64; }
  bool overlaps(const ByteSet& other) const {
    return (words[0] & other.words[0]) | (words[1] & other.words[1]) | (words[2] & other.words[2]) |
           (words[3] & other.words[3]);
  }
};

struct Transitions {
  struct Range {
    uint8_t first, last;
    DfaState* target;
  };

  std::span<const Range> ranges;
  ByteSet bytes;
  std::array<uint8_t, 256> range_by_byte;  // From 1; 0 is no transition.

  DfaState* after(uint8_t byte) const {
    return range_by_byte[byte] ? ranges[range_by_byte[byte] - 1].target : nullptr;
  }
};

struct DfaState {
  Expr* expr;             // Inside a character: a table by the value of its missing bits.
  uint8_t missing_bytes;  // of the character
  bool accepting;
  TokenId special_token = kNoToken;  // If set, this alone is what the DFA state matches.
  std::atomic<const Transitions*> transitions = nullptr;
};

class Dfa {
 public:
  Dfa(Pool& pool, Work& work, Exprs& exprs) : pool_(pool), work_(work), exprs_(exprs), partial_(pool) {}

  DfaState* of(Expr* live);
  DfaState* special(TokenId token);

  const Transitions& transitions(DfaState* state) {
    const Transitions* known = state->transitions.load(std::memory_order_relaxed);
    return known ? *known : compute_transitions(state);
  }

  // Null if the bytes lead nowhere.
  DfaState* after(DfaState* state, std::string_view bytes) {
    for (size_t at = 0; state && at < bytes.size(); ++at)
      state = transitions(state).after(static_cast<uint8_t>(bytes[at]));
    return state;
  }

 private:
  using Ranges = std::vector<Transitions::Range>;

  const Transitions& compute_transitions(DfaState* state);
  void add_transitions(Ranges& ranges, Edges edges, char32_t smallest, uint8_t first, uint8_t last,
                       uint8_t zero, uint8_t missing_bytes);
  DfaState* partial(Edges by_bits, uint8_t missing_bytes);

  Pool& pool_;
  Work& work_;
  Exprs& exprs_;
  InternTable<DfaState> partial_;
};

}  // namespace constrained
