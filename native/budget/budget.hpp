// A token budget that is a guarantee: after every allowed token, the output can be finished in time.
//
// A *witness* is a concrete text that finishes the output, and a token's *price* is the number of tokens that
// spell the witness after it. The invariant is that a witness of the current state fits in the tokens left.
// A token is allowed if it and its price fit, or if it begins the current witness. The second rule means that
// some token is always allowed, even though witnesses are not the shortest possible.
//
// Prices are costly, so each state also has a *ceiling*, a cheap upper bound on all its prices. While the
// ceiling fits, the budget is *ample* and the mask is the usual one. docs/engine.md argues why that is sound.
#pragma once

#include "budget/prices.hpp"

namespace constrained {

struct BudgetedState {
  const State* state;
  uint32_t left;
  const Witness* witness;  // Null only while the budget is ample.
  bool was_forced;         // The budget has taken a token out of some mask on the way here.
};

class Budget {
 public:
  static constexpr uint32_t kMostTokens = 1u << 27;

  // Hold the parser's lock.
  Budget(std::shared_ptr<Parser> parser, uint32_t tokens)
      : parser_(std::move(parser)),
        witnesses_(*parser_, pool_, bounds_, std::max<uint64_t>(4096, 16 * uint64_t{tokens})) {}

  const std::shared_ptr<Parser>& parser() const { return parser_; }
  const Witness* first_witness(const State* start);

  bool fill(const BudgetedState& at, std::span<uint32_t> row);
  std::optional<BudgetedState> after_token(const BudgetedState& at, TokenId token);
  std::optional<BudgetedState> after_bytes(const BudgetedState& at,
                                           std::string_view bytes);  // They cost no token.
  BudgetedState stopped(const BudgetedState& at);

 private:
  bool is_ample(const State* state, uint32_t left) { return prices_.ceiling(state) < left; }
  bool is_narrowed(const BudgetedState& at);
  const Witness* witness_after(const BudgetedState& at, TokenId token);

  std::shared_ptr<Parser> parser_;
  Pool pool_;
  Bounds bounds_{parser_->arena()};
  Witnesses witnesses_;
  Prices prices_{*parser_, pool_, bounds_, witnesses_};
};

}  // namespace constrained
