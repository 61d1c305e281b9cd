#include "lexer/token_set.hpp"

namespace constrained {

const TokenSet* TokenSets::of(Heap& heap, std::vector<TokenId>& tokens) {
  if (tokens.empty()) return nullptr;
  if (tokens.size() * 32 > words_) {  // Sorting these would take longer than a pass over a bitmask.
    Bits bits(words_);
    for (TokenId token : tokens) bits[token / 32] |= 1u << token % 32;
    return xor_of(heap, bits, {});
  }
  std::ranges::sort(tokens);
  sparse_.clear();
  for (TokenId token : tokens) {
    if (sparse_.empty() || sparse_.back().at != token / 32) sparse_.push_back({token / 32, 0});
    sparse_.back().bits |= 1u << token % 32;
  }
  return heap.pool.make<TokenSet>(std::span<const uint32_t>(), heap.pool.copy(sparse_), heap.is_local);
}

const TokenSet* TokenSets::xor_of(Heap& heap, Bits& bits, std::span<const TokenId> tokens) {
  for (TokenId token : tokens) bits[token / 32] ^= 1u << token % 32;
  uint32_t used = 0;
  for (uint32_t word : bits) used += word != 0;
  if (!used) return nullptr;

  std::span<const uint32_t> dense;
  sparse_.clear();
  if (used * 12 > words_) {  // A word of a sparse set takes as long to write as a dozen of a dense one.
    dense = bits;
  } else {
    sparse_.resize(used + 1);
    for (uint32_t at = 0, next = 0; at < words_; ++at) {
      sparse_[next] = {at, bits[at]};
      next += bits[at] != 0;  // No branch to mispredict.
    }
    sparse_.pop_back();
  }
  return heap.table<InternTable<TokenSet>>().intern(
      Hash().add_all(dense).add_all(sparse_),
      [&](const TokenSet& known) {
        return std::ranges::equal(known.dense, dense) && std::ranges::equal(known.sparse, sparse_);
      },
      [&] {
        work_.spend((dense.size() + 2 * sparse_.size()) / 8);
        return heap.pool.make<TokenSet>(heap.pool.copy(dense), heap.pool.copy(sparse_), heap.is_local);
      });
}

const TokenSet* TokenSets::xor_of(Heap& heap, const TokenSet& set, std::span<const TokenId> tokens) {
  Bits bits(words_);
  set.add_to(bits.data());
  return xor_of(heap, bits, tokens);
}

const TokenSet* TokenSets::union_of(Heap& heap, std::span<const TokenSet* const> sets) {
  struct Union {
    std::span<const TokenSet* const> of;
    const TokenSet* set;
  };
  auto make = [&] {
    Bits bits(words_);
    for (const TokenSet* set : sets) set->add_to(bits.data());
    return heap.pool.make<Union>(heap.pool.copy(sets), xor_of(heap, bits, {}));
  };
  auto equal = [&](const Union& known) { return std::ranges::equal(known.of, sets); };
  return heap.table<InternTable<Union>>().intern(Hash().add_all(sets), equal, make)->set;
}

}  // namespace constrained
