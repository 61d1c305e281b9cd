// Expressions as byte automata. A lexeme is a live expression, or the inside of a UTF-8 character
// that leads to live ones; so no move ever enters a dead end.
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

struct Moves {
  struct Range {
    uint8_t first, last;
    Lexeme* target;
  };

  std::span<const Range> ranges;
  ByteSet bytes;
  std::array<uint8_t, 256> range_by_byte;  // From 1; 0 is no move.

  Lexeme* after(uint8_t byte) const {
    return range_by_byte[byte] ? ranges[range_by_byte[byte] - 1].target : nullptr;
  }
};

struct Lexeme {
  Expr* expr;             // Inside a character: a table by the value of its missing bits.
  uint8_t missing_bytes;  // of the character
  bool accepting;
  TokenId special_token = kNoToken;  // If set, this alone is what the lexeme matches.
  std::atomic<const Moves*> moves = nullptr;
};

class Lexemes {
 public:
  Lexemes(Pool& pool, Work& work, Exprs& exprs) : pool_(pool), work_(work), exprs_(exprs), partial_(pool) {}

  Lexeme* of(Expr* live);
  Lexeme* special(TokenId token);

  const Moves& moves(Lexeme* lexeme) {
    const Moves* known = lexeme->moves.load(std::memory_order_relaxed);
    return known ? *known : compute_moves(lexeme);
  }

  // Null if the bytes lead nowhere.
  Lexeme* after(Lexeme* lexeme, std::string_view bytes) {
    for (size_t at = 0; lexeme && at < bytes.size(); ++at)
      lexeme = moves(lexeme).after(static_cast<uint8_t>(bytes[at]));
    return lexeme;
  }

 private:
  using Ranges = std::vector<Moves::Range>;

  const Moves& compute_moves(Lexeme* lexeme);
  void add_moves(Ranges& ranges, Edges edges, char32_t smallest, uint8_t first, uint8_t last, uint8_t zero,
                 uint8_t missing_bytes);
  Lexeme* partial(Edges by_bits, uint8_t missing_bytes);

  Pool& pool_;
  Work& work_;
  Exprs& exprs_;
  InternTable<Lexeme> partial_;
};

}  // namespace constrained
