#include "budget/budget.hpp"

namespace constrained {

const Witness* Budget::first_witness(const State* start) {
  auto locked = parser_.lock();
  return witnesses_.search(start);
}

bool Budget::fill(const Position& at, std::span<uint32_t> row) {
  if (!at.left || at.state->items.empty()) return parser_.fill(parser_.stopped(), row);
  if (is_ample(at)) return parser_.fill(at.state, row);

  assert(at.witness->tokens <= at.left);
  const PriceList& prices = prices_.list(at.state);
  std::ranges::fill(row, 0);
  if (at.state->can_stop) parser_.fill(parser_.stopped(), row);
  for (const PriceList::Group& group : prices.groups) {
    if (group.price >= at.left) break;
    group.group.tokens->add_to(row.data());
  }
  auto allow = [&](TokenId token) { row[token / 32] |= 1u << token % 32; };
  for (auto [token, witness] : prices.singles) {
    row[token / 32] &= ~(1u << token % 32);
    if (witness->tokens < at.left) allow(token);
  }

  // The tokens that begin the witness, and leave enough for the rest of it.
  const TokenIndex& index = parser_.index();
  if (int32_t symbol = at.witness->symbol; symbol >= Parser::kFirstTokenSymbol)
    allow(static_cast<TokenId>(symbol - Parser::kFirstTokenSymbol));
  const TrieNode* node = &index.trie().nodes[0];
  for (const Witness* rest = at.witness; (node = index.trie().child(*node, rest->symbol));) {
    rest = rest->rest;
    if (rest->tokens < at.left) index.for_each_token(*node, allow);
  }
  bool any = std::ranges::any_of(row, std::identity());
  assert((any || at.state->can_stop) && "the witness always leaves a way on");
  return any;
}

std::optional<Position> Budget::after_token(const Position& at, TokenId token) {
  if (at.state->can_stop && std::ranges::binary_search(parser_.index().end_tokens(), token))
    return stopped(at);
  const State* state = at.left ? parser_.after_token(at.state, token) : nullptr;
  if (!state) return std::nullopt;
  Position next{state, at.left - 1, nullptr, at.was_narrowed};
  const bool was_ample = is_ample(at);
  if (was_ample && prices_.ceiling(state) < next.left) return next;
  next.witness = cheaper(prices_.witness(at.state, token, was_ample ? Witness::kUnspellable : at.left),
                         rest_of_witness(at, token));
  if (!next.witness || next.witness->tokens > next.left) {
    assert(!was_ample && "no price exceeds the ceiling");
    return std::nullopt;
  }
  next.was_narrowed = is_narrowed(at);
  return next;
}

std::optional<Position> Budget::after_bytes(const Position& at, std::string_view bytes, const State* state) {
  if (!at.left) return std::nullopt;
  auto locked = parser_.lock();
  const Witness* witness = cheaper(witnesses_.at(state), at.witness ? at.witness->after(bytes) : nullptr);
  if (witness->tokens > at.left) return std::nullopt;
  return Position{state, at.left, witness, at.was_narrowed};
}

Position Budget::stopped(const Position& at) {
  return {parser_.stopped(), at.left, &kNothingLeft, at.was_forced() || is_narrowed(at)};
}

// Whether the budget takes a token out of this state's mask, or did so before.
bool Budget::is_narrowed(const Position& at) {
  if (at.was_narrowed || at.state->items.empty() || is_ample(at)) return at.was_narrowed;
  return prices_.list(at.state).highest >= at.left;
}

const Witness* Budget::rest_of_witness(const Position& at, TokenId token) {
  if (!at.witness) return nullptr;
  if (std::string_view bytes = parser_.index().bytes(token); !bytes.empty()) return at.witness->after(bytes);
  return at.witness->symbol == Parser::kFirstTokenSymbol + static_cast<int32_t>(token) ? at.witness->rest
                                                                                       : nullptr;
}

}  // namespace constrained
