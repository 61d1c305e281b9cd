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

// A state, and what is left of a budget there.
struct Position {
  static constexpr uint32_t kNoBudget = UINT32_MAX;

  const State* state;
  uint32_t left = kNoBudget;
  const Witness* witness = nullptr;  // Null says that the budget is known to be ample here.
  bool was_narrowed = false;         // The budget has taken a token out of some mask on the way here.

  bool has_budget() const { return left != kNoBudget; }
  bool was_forced() const { return was_narrowed || (!left && !state->items.empty()); }
  bool operator==(const Position&) const = default;
};

class Budget {
 public:
  static constexpr uint32_t kMostTokens = 1u << 27;

  // It serves positions with up to so many tokens left.
  Budget(Parser& parser, uint32_t tokens) : parser_(parser), tokens_(tokens) {}

  uint32_t tokens() const { return tokens_; }
  const Witness* first_witness(const State* start);

  bool fill(const Position& at, std::span<uint32_t> row);
  std::optional<Position> after_token(const Position& at, TokenId token);
  // Bytes cost no token. `state` is the parser's after them.
  std::optional<Position> after_bytes(const Position& at, std::string_view bytes, const State* state);
  Position stopped(const Position& at);

 private:
  // A ceiling may come out higher after a collection, but the one that was found before still holds.
  bool is_ample(const Position& at) { return !at.witness || prices_.ceiling(at.state) < at.left; }
  bool is_narrowed(const Position& at);
  const Witness* rest_of_witness(const Position& at, TokenId token);

  Parser& parser_;
  uint32_t tokens_;
  ByteTokens bytes_{parser_.index()};
  Bounds bounds_{parser_.arena(), bytes_};
  TerminalEndings endings_{parser_.arena(), bytes_, bounds_};
  Witnesses witnesses_{parser_, endings_, std::max<uint64_t>(4096, 16 * uint64_t{tokens_})};
  Prices prices_{parser_, bounds_, endings_, witnesses_};
};

}  // namespace constrained
