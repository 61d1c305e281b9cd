// A token's price is the number of tokens that it takes to finish after it. No price depends on the tokens
// left, so prices are cached by state, as masks are.
//
// Most tokens end inside the current terminal, and all that reach the same DFA state have one price. The few
// that run past the terminal's end are priced one by one.
#pragma once

#include "budget/witnesses.hpp"

namespace constrained {

struct Price {
  uint32_t tokens;     // It takes this many to finish,
  const TokenSet* of;  // after any one of these.
};
using PriceList = std::span<const Price>;  // Ascending, and without the tokens that lead nowhere.

class Prices {
 public:
  Prices(Parser& parser, Pool& pool, Bounds& bounds, Witnesses& witnesses)
      : parser_(parser), pool_(pool), bounds_(bounds), witnesses_(witnesses) {}

  // No token's price is higher. About as quick as the mask.
  uint32_t ceiling(const State* state) { return entry(state).ceiling; }
  // Walks the trie in full.
  PriceList list(const State* state);

 private:
  struct Entry {
    const State* state;
    uint32_t ceiling;
    std::atomic<const PriceList*> list = nullptr;
  };

  Entry& entry(const State* state);
  uint32_t compute_ceiling(const State* state);
  PriceList compute_list(const State* state);
  void price_inside(DfaState* start, Context* context);
  void note(TokenId token, uint32_t price, bool replaces);
  Context* without_key(const Item& item, std::vector<const TokenSet*>& exceptions);
  std::vector<TokenId> priced_one_by_one(const State* state, std::span<const TokenSet* const> sets);

  Parser& parser_;
  Pool& pool_;
  Bounds& bounds_;
  Witnesses& witnesses_;
  InternTable<Entry> entries_{pool_};
  TokenSets sets_{pool_, parser_.index().words()};

  // The list in progress.
  std::vector<uint32_t> by_token_;
  std::vector<TokenId> priced_;
};

}  // namespace constrained
