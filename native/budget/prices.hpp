// A token's price is the number of tokens that it takes to finish after it. No price depends on the tokens
// left, so prices are cached by state, as masks are.
//
// Each group of each of the state's steps gets one price. That ignores which distinct key a token completes,
// so the few tokens for which that matters are priced one by one.
#pragma once

#include "budget/token_groups.hpp"
#include "budget/witnesses.hpp"

namespace constrained {

struct PriceList {
  struct Group {
    uint32_t price;
    TokenGroup group;
    Context* context;
  };
  struct Single {
    TokenId token;
    const Witness* witness;
  };

  std::span<const Group> groups;    // Ascending by price. A token may be in several, and pays the lowest.
  std::span<const Single> singles;  // Ascending by token. They overrule the groups.
  std::optional<uint32_t> highest;  // Of the tokens after which some ending can be spelled.
};

class Prices {
 public:
  Prices(Parser& parser, Bounds& bounds, TerminalEndings& endings, Witnesses& witnesses)
      : parser_(parser), bounds_(bounds), witnesses_(witnesses), groups_(parser.arena(), bounds, endings) {}

  // No token's price is higher. About as quick as the mask.
  uint32_t ceiling(const State* state);
  const PriceList& list(const State* state);
  // The witness after a token whose price is below `limit`; null for any other.
  const Witness* witness(const State* state, TokenId token, uint32_t limit);

 private:
  using Visit = std::function<void(const Step&, DfaState*, Context*)>;

  uint32_t compute_ceiling(const State* state);
  PriceList compute_list(const State* state);
  std::optional<uint32_t> highest_price(const PriceList& list) const;
  std::vector<PriceList::Single> for_each_step(const State* state, const Visit& visit);
  void add_tokens_towards(Expr* keys, const State* state, std::vector<const TokenSet*>& sets);

  Parser& parser_;
  Bounds& bounds_;
  Witnesses& witnesses_;
  TokenGroups groups_;
  Memo<const State*, uint32_t, Reads::kLockFree> ceilings_{parser_.heap().pool};
  Memo<const State*, PriceList, Reads::kLockFree> lists_{parser_.heap().pool};
};

}  // namespace constrained
