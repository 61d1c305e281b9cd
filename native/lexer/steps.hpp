// The one cached function that masks are made of:
//
//     step(frontier, lexeme) -> (tokens that end inside the terminal, next frontier)
//
// It knows no grammar, so a vocabulary pays for each string body, number or key only once.
#pragma once

#include <optional>

#include "lexer/lexeme.hpp"
#include "lexer/token_set.hpp"

namespace constrained {

// The trie nodes that hold the next byte of the tokens still in play.
struct Frontier {
  std::span<const uint32_t> entries;  // byte << 24 | node, ascending
  ByteSet bytes;
  uint32_t first_node;  // A step's next frontier has a greater one.
};

struct Step {
  const Frontier* from;
  const Lexeme* lexeme;
  bool is_last;
  const TokenSet* tokens;  // null if none
  const Frontier* next;    // null if no token goes past an end of the terminal
  // A frontier may hold both a node and one below it, and so lead to a token or an exit twice.
  bool has_repeats = false;
};

class Steps {
 public:
  Steps(const TokenIndex& index, Pool& pool, Work& work, Exprs& exprs, Lexemes& lexemes);

  // Where every token starts; null in a vocabulary without any.
  const Frontier* root() const { return root_; }
  // `is_last` says that nothing follows the terminal, so that no next frontier is needed.
  const Step& step(const Frontier* from, Lexeme* lexeme, bool is_last);

 private:
  struct Visit {
    const TrieNode* node;
    Lexeme *lexeme, *other;
  };

  Step compute(const Frontier* from, Lexeme* lexeme, bool is_last);
  Step walk_frontier(const Frontier* from, Lexeme* lexeme, bool is_last);
  Step walk_beside_slice(const Slice& slice, size_t length, Lexeme* lexeme, bool is_last);
  Step walk_differences(const Step& base, Lexeme* base_lexeme, Lexeme* lexeme);
  std::optional<size_t> run_length(const Slice& slice, Expr* start, bool is_last);

  void begin_walk();
  void walk(const Trie& trie, bool is_last);
  void visit_entries(const Frontier* from, uint8_t first, uint8_t last, Lexeme* lexeme, Lexeme* other);
  void add_tokens(const TrieNode& node);
  void add_exits(std::span<const TrieNode> children);
  const Frontier* intern_frontier(std::span<const uint32_t> entries);

  const TokenIndex& index_;
  Pool& pool_;
  Work& work_;
  Exprs& exprs_;
  Lexemes& lexemes_;
  TokenSets sets_;
  InternTable<Step> steps_;
  InternTable<Frontier> frontiers_;
  const Frontier* root_;

  // The walk in progress.
  std::vector<Visit> pending_;
  std::vector<TokenId> tokens_;
  std::vector<uint32_t> exits_;
  Bits bits_;
};

}  // namespace constrained
