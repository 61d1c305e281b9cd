// An upper bound on the ending of every state that a DFA state can reach. For `[a-z]*;`, one `;` ends
// the terminal whatever is written, and the bound is a few bytes more.
//
// It is computed from the expression's structure, with no walk of the trie, so an ample budget is cheap.
#pragma once

#include "budget/spelling.hpp"

namespace constrained {

class Bounds {
 public:
  Bounds(Arena& arena, const ByteTokens& bytes) : arena_(arena), bytes_(bytes) {}

  // In bytes that are tokens on their own. kUnbounded if no bound is known.
  uint32_t ending_bound(const DfaState* dfa_state);

 private:
  struct Spelling {
    uint32_t in_json = false;  // Characters may need escapes.
    uint32_t narrow = false;   // Only characters of one byte may be used.
    bool operator==(const Spelling&) const = default;
  };
  struct Question {
    Expr* expr;
    Spelling spelling;
  };
  struct WidestCharacter {
    const Source* source;
    Spelling spelling;
  };
  using Known = Memo<Question, uint64_t>;

  Known& known(const Expr* expr) { return arena_.heaps.of(expr->is_local).table<Known>(); }
  uint64_t ending_bound(Expr* expr, Spelling spelling);
  uint64_t compute(Expr* expr, Spelling spelling);
  uint64_t by_lengths(Expr* expr, Spelling spelling);
  uint64_t of_quote(const BoundedQuote& quote, Spelling spelling);
  uint64_t widest_character(const Source& source, Spelling spelling);
  uint64_t without_seen_keys(Expr* expr, Expr* unseen, Spelling spelling);
  uint64_t explore(Expr* start, Spelling spelling);
  uint64_t length(Edges characters, Spelling spelling) const;
  uint64_t after_any(Edges edges);

  Arena& arena_;
  const ByteTokens& bytes_;
};

}  // namespace constrained
