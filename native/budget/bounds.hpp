// An upper bound on the shortest ending of every state that a DFA state can reach. For `[a-z]*;`, one `;`
// ends the terminal whatever is written, and the bound is a few bytes more.
//
// It is computed from the expression's structure, with no walk of the trie, so an ample budget is cheap.
#pragma once

#include <bitset>
#include <map>
#include <utility>

#include "lexer/arena.hpp"

namespace constrained {

class Bounds {
 public:
  explicit Bounds(Arena& arena);

  bool is_token(uint8_t byte) const { return single_bytes_[byte]; }
  // In bytes that are tokens on their own. kUnbounded if no bound is known.
  uint32_t ending_bound(const DfaState* dfa_state);

 private:
  struct Spelling {
    bool in_json = false;  // Characters may need escapes.
    bool narrow = false;   // Only characters of one byte may be used.
    auto operator<=>(const Spelling&) const = default;
  };

  uint64_t ending_bound(Expr* expr, Spelling spelling);
  uint64_t compute(Expr* expr, Spelling spelling);
  uint64_t by_lengths(Expr* expr, Spelling spelling);
  uint64_t explore(Expr* start, Spelling spelling);
  uint64_t length(const Edge& edge, Spelling spelling) const;
  uint64_t after_any(Edges edges);
  uint64_t length(char32_t character, Spelling spelling) const;

  Arena& arena_;
  std::bitset<256> single_bytes_;
  bool has_common_bytes_ = true;  // printable ASCII, and the bytes inside characters
  std::map<std::pair<Expr*, Spelling>, uint64_t> known_;
};

}  // namespace constrained
