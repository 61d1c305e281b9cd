#include "budget/budget.hpp"

namespace constrained {

const Witness* Budget::first_witness(const State* start) {
  auto locked = parser_->lock();
  return witnesses_.search(start);
}

bool Budget::fill(const Spent& at, std::span<uint32_t> row) {
  if (!at.left || at.state->items.empty()) return parser_->fill(parser_->stopped(), row);
  if (is_ample(at.state, at.left)) return parser_->fill(at.state, row);

  std::ranges::fill(row, 0);
  bool any = at.state->can_stop && parser_->fill(parser_->stopped(), row);
  for (const Price& price : prices_.list(at.state)) {
    if (price.tokens >= at.left) break;
    price.of->add_to(row.data());
    any = true;
  }
  auto allow = [&](TokenId token) { row[token / 32] |= 1u << token % 32, any = true; };
  const TokenIndex& index = parser_->index();
  if (int32_t symbol = at.witness->symbol; symbol >= Parser::kFirstTokenSymbol)
    allow(static_cast<TokenId>(symbol - Parser::kFirstTokenSymbol));
  const TrieNode* node = &index.trie().nodes[0];
  for (const Witness* rest = at.witness; (node = index.trie().child(*node, rest->symbol));) {
    rest = rest->rest;
    if (rest->tokens < at.left) index.for_each_token(*node, allow);
  }
  return any;
}

std::optional<Spent> Budget::after_token(const Spent& at, TokenId token) {
  if (at.state->can_stop && std::ranges::binary_search(parser_->index().end_tokens(), token))
    return stopped(at);
  const State* state = at.left ? parser_->after_token(at.state, token) : nullptr;
  if (!state) return std::nullopt;
  Spent next{state, at.left - 1, nullptr, at.was_forced};
  if (is_ample(at.state, at.left) && is_ample(state, next.left)) return next;
  next.witness = witness_after(at, token);
  if (next.witness->tokens > next.left) return std::nullopt;
  next.was_forced = at.was_forced || is_narrowed(at) || (!next.left && !state->items.empty());
  return next;
}

std::optional<Spent> Budget::after_bytes(const Spent& at, std::string_view bytes) {
  if (bytes.empty()) return at;
  const State* state = at.left ? parser_->after_bytes(at.state, bytes) : nullptr;
  if (!state) return std::nullopt;
  auto locked = parser_->lock();
  const Witness* witness = witnesses_.after_bytes(at.state, bytes);
  if (at.witness) witness = cheaper(witness, at.witness->after(bytes));
  if (witness->tokens > at.left) return std::nullopt;
  return Spent{state, at.left, witness, at.was_forced};
}

Spent Budget::stopped(const Spent& at) {
  return {parser_->stopped(), at.left, &kNothingLeft, at.was_forced || is_narrowed(at)};
}

bool Budget::is_narrowed(const Spent& at) {
  if (at.was_forced || at.state->items.empty() || is_ample(at.state, at.left)) return false;
  PriceList prices = prices_.list(at.state);
  return !prices.empty() && prices.back().tokens >= at.left;
}

const Witness* Budget::witness_after(const Spent& at, TokenId token) {
  auto locked = parser_->lock();
  const Witness* fresh = witnesses_.after_token(at.state, token);
  if (!at.witness) return fresh;
  if (std::string_view bytes = parser_->index().bytes(token); !bytes.empty())
    return cheaper(fresh, at.witness->after(bytes));
  bool follows = at.witness->symbol == Parser::kFirstTokenSymbol + static_cast<int32_t>(token);
  return follows ? cheaper(fresh, at.witness->rest) : fresh;
}

}  // namespace constrained
