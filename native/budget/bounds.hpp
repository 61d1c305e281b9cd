// How far from its end a terminal can ever get, whatever is written next.
//
// The bound is read off the expression, with no walk of the trie. That is why an ample budget is free.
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
  // From any lexeme that this one leads to, so many one-byte tokens reach an end. kUnbounded if unsure.
  uint32_t farthest(const Lexeme* lexeme);

 private:
  struct Spelling {
    bool in_json = false;  // Characters may need escapes.
    bool narrow = false;   // Only characters of one byte may be used.
    auto operator<=>(const Spelling&) const = default;
  };

  uint64_t farthest(Expr* expr, Spelling spelling);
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
