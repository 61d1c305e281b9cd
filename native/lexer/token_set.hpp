// Sets of tokens, in the form that is quickest to write into a bitmask.
#pragma once

#include "lexer/token_index.hpp"
#include "support/intern.hpp"

namespace constrained {

// Never empty. A dense set is a whole bitmask; a sparse one lists the words that aren't zero.
struct TokenSet {
  struct Word {
    uint32_t at, bits;
    bool operator==(const Word&) const = default;
  };

  std::span<const uint32_t> dense;
  std::span<const Word> sparse;

  void add_to(uint32_t* row) const {
    const uint32_t* words = dense.data();
    for (size_t at = 0, count = dense.size(); at < count; ++at) row[at] |= words[at];
    for (Word word : sparse) row[word.at] |= word.bits;
  }
};

// Makes token sets; null is the empty one. Large sets are interned, since many states have the same.
class TokenSets {
 public:
  TokenSets(Pool& pool, size_t words) : pool_(pool), words_(words), table_(pool) {}

  const TokenSet* of(std::vector<TokenId>& tokens);
  // `bits` XOR `tokens`. It overwrites `bits`.
  const TokenSet* xor_of(Bits& bits, std::span<const TokenId> tokens);

 private:
  Pool& pool_;
  size_t words_;
  InternTable<TokenSet> table_;
  std::vector<TokenSet::Word> sparse_;
};

}  // namespace constrained
