#include "budget/prices.hpp"

namespace constrained {

uint32_t Prices::ceiling(const State* state) {
  if (const uint32_t* known = ceilings_.find(state)) return *known;
  auto locked = parser_.lock();
  return ceilings_.get(state, [&] { return compute_ceiling(state); });
}

const PriceList& Prices::list(const State* state) {
  if (const PriceList* known = lists_.find(state)) return *known;
  auto locked = parser_.lock();
  return lists_.get(state, [&] { return compute_list(state); });
}

const Witness* Prices::witness(const State* state, TokenId token, uint32_t limit) {
  const PriceList& prices = list(state);
  auto single = std::ranges::lower_bound(prices.singles, token, {}, &PriceList::Single::token);
  if (single != prices.singles.end() && single->token == token)
    return single->witness->tokens < limit ? single->witness : nullptr;
  for (const auto& [price, group, context] : prices.groups) {
    if (price >= limit) break;
    if (!group.tokens->contains(token)) continue;
    auto locked = parser_.lock();
    return witnesses_.of(group.dfa_state, context);
  }
  return nullptr;
}

// A token of a step ends somewhere inside that step's terminal. Its witness is an ending of the terminal
// and then the context's route, and needs at most a token for each byte.
uint32_t Prices::compute_ceiling(const State* state) {
  uint64_t highest = 0;
  auto singles = for_each_step(state, [&](const Step&, DfaState* dfa_state, Context* context) {
    highest = std::max(highest, bounds_.ending_bound(dfa_state) + witnesses_.route(context).weight / kByte);
  });
  for (const PriceList::Single& single : singles)
    highest = std::max<uint64_t>(highest, single.witness->tokens);
  return static_cast<uint32_t>(std::min<uint64_t>(highest, Witness::kUnspellable));
}

PriceList Prices::compute_list(const State* state) {
  std::vector<PriceList::Group> groups;
  auto singles = for_each_step(state, [&](const Step& step, DfaState* dfa_state, Context* context) {
    for (const TokenGroup& group : groups_.of(step.from, dfa_state)) {
      parser_.arena().work.spend(4);
      uint32_t price = witnesses_.price(group.dfa_state, context);
      if (price != Witness::kUnspellable) groups.push_back({price, group, context});
    }
  });
  std::ranges::sort(groups, {}, &PriceList::Group::price);
  PriceList list{parser_.heap().pool.copy(groups), parser_.heap().pool.copy(singles), {}};
  list.highest = highest_price(list);
  return list;
}

std::optional<uint32_t> Prices::highest_price(const PriceList& list) const {
  std::optional<uint32_t> highest;
  Bits priced(parser_.index().words());
  for (auto [token, witness] : list.singles) {
    priced[token / 32] |= 1u << token % 32;
    if (witness->tokens != Witness::kUnspellable) highest = std::max(highest.value_or(0), witness->tokens);
  }
  for (const auto& [price, group, _] : list.groups) {
    if (!group.tokens->is_within(priced.data())) highest = std::max(highest.value_or(0), price);
    group.tokens->add_to(priced.data());
  }
  return highest;
}

// Visits the steps that can be priced by groups, each with the context after any key. Prices the other
// tokens.
std::vector<PriceList::Single> Prices::for_each_step(const State* state, const Visit& visit) {
  std::vector<const TokenSet*> exceptions;
  std::vector<Expr*> planned_keys;
  parser_.for_each_step(state, [&](const Step& step, const Item& item, KeyKnowledge knowledge) {
    if (!step.tokens) return;
    if (knowledge == KeyKnowledge::kToVerify) return exceptions.push_back(step.tokens);
    Context* context = item.context->wants_key ? parser_.given_key(item.context, std::nullopt) : item.context;
    // If the route writes distinct keys of its own, a token that completes one of those spoils it.
    Expr* keys = knowledge == KeyKnowledge::kExact ? nullptr : witnesses_.route(context).keys;
    if (keys && knowledge == KeyKnowledge::kNewKey) return exceptions.push_back(step.tokens);
    if (keys) planned_keys.push_back(keys);
    visit(step, item.dfa_state, context);
  });
  sort_unique(planned_keys);
  for (Expr* keys : planned_keys) add_tokens_towards(keys, state, exceptions);

  const TokenIndex& index = parser_.index();
  std::vector<TokenId> tokens;
  if (!exceptions.empty()) {
    Bits bits(index.words()), allowed(index.words());
    for (const TokenSet* set : exceptions) set->add_to(bits.data());
    parser_.fill(state, allowed);
    std::ranges::transform(bits, allowed, bits.begin(), std::bit_and());
    for_each_token(bits, [&](TokenId token) { tokens.push_back(token); });
  }
  for (const Item& item : state->items) {
    TokenId token = item.dfa_state->special_token;
    if (token < index.size() && index.bytes(token).empty()) tokens.push_back(token);
  }
  sort_unique(tokens);
  std::vector<PriceList::Single> singles;
  for (TokenId token : tokens) singles.push_back({token, witnesses_.after_token(state, token)});
  return singles;
}

// The tokens that take a key in progress towards one of these keys, or past the end of one.
void Prices::add_tokens_towards(Expr* keys, const State* state, std::vector<const TokenSet*>& sets) {
  Arena& arena = parser_.arena();
  Expr* and_beyond = arena.exprs.concat(keys, arena.exprs.anything());
  for (const Item& item : state->items) {
    if (!item.context->wants_key || !witnesses_.after_key(keys, item.key)) continue;
    DfaState* rest = witnesses_.after_key(and_beyond, item.key);
    if (const TokenSet* tokens = arena.steps.step(arena.steps.root(), rest, arena.steps.no_bytes()).tokens)
      sets.push_back(tokens);
  }
}

}  // namespace constrained
