// Sets of tokens, in the form that is quickest to write into a bitmask.
#pragma once

#include "lexer/token_index.hpp"
#include "support/work.hpp"

namespace constrained {

// Never empty. A dense set is a whole bitmask; a sparse one lists the words that aren't zero.
struct TokenSet {
  struct Word {
    uint32_t at, bits;
    bool operator==(const Word&) const = default;
  };

  std::span<const uint32_t> dense;
  std::span<const Word> sparse;
  bool is_local = false;

  bool contains(TokenId token) const {
    if (!dense.empty()) return dense[token / 32] >> token % 32 & 1;
    auto word = std::ranges::lower_bound(sparse, token / 32, {}, &Word::at);
    return word != sparse.end() && word->at == token / 32 && word->bits >> token % 32 & 1;
  }

  bool is_within(const uint32_t* row) const {
    uint32_t outside = 0;
    for (size_t at = 0; at < dense.size(); ++at) outside |= dense[at] & ~row[at];
    for (Word word : sparse) outside |= word.bits & ~row[word.at];
    return !outside;
  }

  void add_to(uint32_t* row) const {
    const uint32_t* words = dense.data();
    for (size_t at = 0, count = dense.size(); at < count; ++at) row[at] |= words[at];
    for (Word word : sparse) row[word.at] |= word.bits;
  }
};

// Makes token sets; null is the empty one. Large sets are interned, since many states have the same.
class TokenSets {
 public:
  TokenSets(Work& work, size_t words) : work_(work), words_(words) {}

  const TokenSet* of(Heap& heap, std::vector<TokenId>& tokens);
  // `bits` XOR `tokens`. It overwrites `bits`.
  const TokenSet* xor_of(Heap& heap, Bits& bits, std::span<const TokenId> tokens);
  const TokenSet* xor_of(Heap& heap, const TokenSet& set, std::span<const TokenId> tokens);
  // Cached by the list of sets.
  const TokenSet* union_of(Heap& heap, std::span<const TokenSet* const> sets);

 private:
  Work& work_;
  size_t words_;

  std::vector<TokenSet::Word> sparse_;
};

}  // namespace constrained
