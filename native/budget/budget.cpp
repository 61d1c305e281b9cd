#include "budget/budget.hpp"

namespace constrained {

const Witness* Budget::first_witness(const State* start) {
  auto locked = parser_->lock();
  return witnesses_.search(start);
}

bool Budget::fill(const BudgetedState& at, std::span<uint32_t> row) {
  if (!at.left || at.state->items.empty()) return parser_->fill(parser_->stopped(), row);
  if (is_ample(at.state, at.left)) return parser_->fill(at.state, row);

  assert(at.witness && at.witness->tokens <= at.left);
  std::ranges::fill(row, 0);
  bool any = at.state->can_stop && parser_->fill(parser_->stopped(), row);
  for (const Price& price : prices_.list(at.state)) {
    if (price.tokens >= at.left) break;
    price.of->add_to(row.data());
    any = true;
  }
  // The tokens that begin the witness, and leave enough for the rest of it.
  auto allow = [&](TokenId token) { row[token / 32] |= 1u << token % 32, any = true; };
  const TokenIndex& index = parser_->index();
  if (int32_t symbol = at.witness->symbol; symbol >= Parser::kFirstTokenSymbol)
    allow(static_cast<TokenId>(symbol - Parser::kFirstTokenSymbol));
  const TrieNode* node = &index.trie().nodes[0];
  for (const Witness* rest = at.witness; (node = index.trie().child(*node, rest->symbol));) {
    rest = rest->rest;
    if (rest->tokens < at.left) index.for_each_token(*node, allow);
  }
  assert((any || at.state->can_stop) && "the witness always leaves a way on");
  return any;
}

std::optional<BudgetedState> Budget::after_token(const BudgetedState& at, TokenId token) {
  if (at.state->can_stop && std::ranges::binary_search(parser_->index().end_tokens(), token))
    return stopped(at);
  const State* state = at.left ? parser_->after_token(at.state, token) : nullptr;
  if (!state) return std::nullopt;
  BudgetedState next{state, at.left - 1, nullptr, at.was_forced};
  if (is_ample(at.state, at.left) && is_ample(state, next.left)) return next;
  next.witness = witness_after(at, token);
  if (next.witness->tokens > next.left) {
    assert(!is_ample(at.state, at.left) && "no price exceeds the ceiling");
    return std::nullopt;
  }
  next.was_forced = at.was_forced || is_narrowed(at) || (!next.left && !state->items.empty());
  return next;
}

std::optional<BudgetedState> Budget::after_bytes(const BudgetedState& at, std::string_view bytes) {
  if (bytes.empty()) return at;
  const State* state = at.left ? parser_->after_bytes(at.state, bytes) : nullptr;
  if (!state) return std::nullopt;
  auto locked = parser_->lock();
  const Witness* witness = witnesses_.after_bytes(at.state, bytes);
  if (at.witness) witness = cheaper(witness, at.witness->after(bytes));
  if (witness->tokens > at.left) return std::nullopt;
  return BudgetedState{state, at.left, witness, at.was_forced};
}

BudgetedState Budget::stopped(const BudgetedState& at) {
  return {parser_->stopped(), at.left, &kNothingLeft, at.was_forced || is_narrowed(at)};
}

// Whether the budget takes a token out of this state's mask.
bool Budget::is_narrowed(const BudgetedState& at) {
  if (at.was_forced || at.state->items.empty() || is_ample(at.state, at.left)) return false;
  PriceList prices = prices_.list(at.state);
  return !prices.empty() && prices.back().tokens >= at.left;
}

const Witness* Budget::witness_after(const BudgetedState& at, TokenId token) {
  auto locked = parser_->lock();
  const Witness* fresh = witnesses_.after_token(at.state, token);
  if (!at.witness) return fresh;
  if (std::string_view bytes = parser_->index().bytes(token); !bytes.empty())
    return cheaper(fresh, at.witness->after(bytes));
  bool follows = at.witness->symbol == Parser::kFirstTokenSymbol + static_cast<int32_t>(token);
  return follows ? cheaper(fresh, at.witness->rest) : fresh;
}

}  // namespace constrained
