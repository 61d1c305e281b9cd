// A token budget that is a guarantee.
//
// While the tokens left exceed a state's ceiling, its mask is the usual one. Below that, a token is
// allowed if its price fits, or if it is the next of the witness that let the previous token in.
// So some token is always allowed, however rough the prices are.
#pragma once

#include "budget/prices.hpp"

namespace constrained {

struct Spent {
  const State* state;
  uint32_t left;
  const Witness* witness;  // May be missing while the budget is ample.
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

  bool fill(const Spent& at, std::span<uint32_t> row);
  std::optional<Spent> after_token(const Spent& at, TokenId token);
  std::optional<Spent> after_bytes(const Spent& at, std::string_view bytes);  // They cost no token.
  Spent stopped(const Spent& at);

 private:
  bool is_ample(const State* state, uint32_t left) { return prices_.ceiling(state) < left; }
  bool is_narrowed(const Spent& at);
  const Witness* witness_after(const Spent& at, TokenId token);

  std::shared_ptr<Parser> parser_;
  Pool pool_;
  Bounds bounds_{parser_->arena()};
  Witnesses witnesses_;
  Prices prices_{*parser_, pool_, bounds_, witnesses_};
};

}  // namespace constrained
