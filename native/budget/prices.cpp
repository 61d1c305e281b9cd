#include "budget/prices.hpp"

namespace constrained {

Prices::Entry& Prices::entry(const State* state) {
  Hash hash = Hash().add(state);
  auto equal = [&](const Entry& known) { return known.state == state; };
  if (Entry* known = entries_.find(hash, equal)) return *known;
  auto locked = parser_.lock();
  return *entries_.intern(hash, equal, [&] { return pool_.make<Entry>(state, compute_ceiling(state)); });
}

PriceList Prices::list(const State* state) {
  auto& slot = entry(state).list;
  if (const PriceList* known = slot.load(std::memory_order_acquire)) return *known;
  auto locked = parser_.lock();
  if (!slot.load(std::memory_order_relaxed))
    slot.store(pool_.make<PriceList>(compute_list(state)), std::memory_order_release);
  return *slot.load(std::memory_order_relaxed);
}

// A token of a step ends somewhere inside that step's terminal. Its witness is an ending of the terminal
// and then the context's route, and needs at most a token for each byte.
uint32_t Prices::compute_ceiling(const State* state) {
  uint64_t highest = 0;
  std::vector<const TokenSet*> exceptions;
  parser_.for_each_step(state, [&](const Step& step, const Item& item, KeyKnowledge knowledge) {
    if (!step.tokens) return;
    bool is_first = step.from == parser_.arena().steps.root();
    if (!is_first && knowledge != KeyKnowledge::kExact) return exceptions.push_back(step.tokens);
    Weight after = witnesses_.route(without_key(item, exceptions)).weight;
    highest = std::max(highest, bounds_.ending_bound(item.dfa_state) + after / kByte);
  });
  if (highest >= Witness::kUnspellable) return Witness::kUnspellable;
  for (TokenId token : priced_one_by_one(state, exceptions))
    highest = std::max<uint64_t>(highest, witnesses_.after_token(state, token)->tokens);
  return static_cast<uint32_t>(highest);
}

PriceList Prices::compute_list(const State* state) {
  by_token_.resize(parser_.index().size(), Witness::kUnspellable);
  for (TokenId token : std::exchange(priced_, {})) by_token_[token] = Witness::kUnspellable;

  std::vector<const TokenSet*> exceptions;
  parser_.for_each_step(state, [&](const Step& step, const Item& item, KeyKnowledge) {
    if (!step.tokens) return;
    if (step.from != parser_.arena().steps.root()) return exceptions.push_back(step.tokens);
    price_inside(item.dfa_state, without_key(item, exceptions));
  });
  for (TokenId token : priced_one_by_one(state, exceptions))
    note(token, witnesses_.after_token(state, token)->tokens, true);

  std::map<uint32_t, std::vector<TokenId>> by_price;
  for (TokenId token : priced_) by_price[by_token_[token]].push_back(token);
  by_price.erase(Witness::kUnspellable);
  std::vector<Price> prices;
  for (auto& [price, tokens] : by_price) prices.push_back({price, sets_.of(tokens)});
  assert((prices.empty() || prices.back().tokens <= entry(state).ceiling) && "the ceiling is sound");
  return pool_.copy(prices);
}

// The tokens that end inside the terminal. Those that lead to the same DFA state have the same price.
void Prices::price_inside(DfaState* start, Context* context) {
  const TokenIndex& index = parser_.index();
  std::unordered_map<DfaState*, uint32_t> known;
  std::pair<DfaState*, uint32_t> latest{};
  size_t visited = 0;
  for (std::vector<std::pair<const TrieNode*, DfaState*>> pending{{&index.trie().nodes[0], start}};
       !pending.empty(); ++visited) {
    auto [node, dfa_state] = pending.back();
    pending.pop_back();
    if (node->token != kNoToken && dfa_state != latest.first) {
      if (!known.contains(dfa_state)) known.emplace(dfa_state, witnesses_.of(dfa_state, context)->tokens);
      latest = {dfa_state, known[dfa_state]};
    }
    index.for_each_token(*node, [&](TokenId token) { note(token, latest.second, false); });
    if (!node->child_count) continue;
    const Transitions& transitions = parser_.arena().dfa.transitions(dfa_state);
    for (const TrieNode& child : index.trie().children(*node)) {
      if (DfaState* next = transitions.after(child.byte)) pending.emplace_back(&child, next);
    }
  }
  parser_.arena().work.spend(visited);
}

void Prices::note(TokenId token, uint32_t price, bool replaces) {
  uint32_t& noted = by_token_[token];
  if (noted == Witness::kUnspellable && price != Witness::kUnspellable) priced_.push_back(token);
  noted = replaces ? price : std::min(noted, price);
}

// The context after the item, whatever its key turns out to be. If the plan from there writes distinct keys
// of its own, the tokens that lead towards one of those would spoil it, so they become exceptions.
Context* Prices::without_key(const Item& item, std::vector<const TokenSet*>& exceptions) {
  if (!item.context->wants_key) return item.context;
  Arena& arena = parser_.arena();
  Context* then = parser_.given_key(item.context, std::nullopt);
  Expr* keys = witnesses_.route(then).keys;
  if (DfaState* planned = keys ? arena.dfa.after(arena.dfa.of(keys), spelled(item.key)) : nullptr) {
    if (const TokenSet* tokens = arena.steps.step(arena.steps.root(), planned, true).tokens)
      exceptions.push_back(tokens);
  }
  return then;
}

// The tokens to be priced one by one: the allowed ones among these sets, and special ones.
std::vector<TokenId> Prices::priced_one_by_one(const State* state, std::span<const TokenSet* const> sets) {
  const TokenIndex& index = parser_.index();
  std::vector<TokenId> tokens;
  if (!sets.empty()) {
    Bits bits(index.words()), allowed(index.words());
    for (const TokenSet* set : sets) set->add_to(bits.data());
    parser_.fill(state, allowed);
    std::ranges::transform(bits, allowed, bits.begin(), std::bit_and());
    for_each_token(bits, [&](TokenId token) { tokens.push_back(token); });
  }
  for (const Item& item : state->items) {
    TokenId token = item.dfa_state->special_token;
    if (token < index.size() && index.bytes(token).empty()) tokens.push_back(token);
  }
  return tokens;
}

}  // namespace constrained
