#include "lexer/token_set.hpp"

namespace constrained {

const TokenSet* TokenSets::of(std::vector<TokenId>& tokens) {
  if (tokens.empty()) return nullptr;
  if (tokens.size() * 32 > words_) {  // Sorting these would take longer than a pass over a bitmask.
    Bits bits(words_);
    for (TokenId token : tokens) bits[token / 32] |= 1u << token % 32;
    return xor_of(bits, {});
  }
  std::ranges::sort(tokens);
  sparse_.clear();
  for (TokenId token : tokens) {
    if (sparse_.empty() || sparse_.back().at != token / 32) sparse_.push_back({token / 32, 0});
    sparse_.back().bits |= 1u << token % 32;
  }
  return pool_.make<TokenSet>(std::span<const uint32_t>(), pool_.copy(sparse_));
}

const TokenSet* TokenSets::xor_of(Bits& bits, std::span<const TokenId> tokens) {
  for (TokenId token : tokens) bits[token / 32] ^= 1u << token % 32;
  uint32_t used = 0;
  for (uint32_t word : bits) used += word != 0;
  if (!used) return nullptr;

  std::span<const uint32_t> dense;
  sparse_.clear();
  if (used * 4 > words_) {
    dense = bits;
  } else {
    sparse_.resize(used + 1);
    for (uint32_t at = 0, next = 0; at < words_; ++at) {
      sparse_[next] = {at, bits[at]};
      next += bits[at] != 0;  // No branch to mispredict.
    }
    sparse_.pop_back();
  }
  return table_.intern(
      Hash().add_all(dense).add_all(sparse_),
      [&](const TokenSet& known) {
        return std::ranges::equal(known.dense, dense) && std::ranges::equal(known.sparse, sparse_);
      },
      [&] { return pool_.make<TokenSet>(pool_.copy(dense), pool_.copy(sparse_)); });
}

}  // namespace constrained
