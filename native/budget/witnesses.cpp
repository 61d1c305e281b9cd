#include "budget/witnesses.hpp"

#include <unordered_set>

namespace constrained {

const Witness* Witnesses::of(DfaState* dfa_state, Context* context) {
  assert(!context->wants_key);
  Weight weight = plus(endings_.weight(dfa_state), plans_.of(context).weight);
  if (weight == kNever) return &kNoWitness;
  if (uint64_t length = length_of(weight); length > longest_) {
    return pool_.make<Witness>(static_cast<uint32_t>(std::min<uint64_t>(length, Witness::kUnspellable - 1)));
  }
  return prepend(dfa_state, of(context));
}

// Inside a distinct key. One plan serves all keys, except those that the plan itself goes on to write.
const Witness* Witnesses::of(DfaState* dfa_state, Context* context, const std::string& key) {
  if (!context->wants_key) return of(dfa_state, context);
  Context* then = parser_.given_key(context, std::nullopt);
  if (Expr* keys = plans_.of(then).keys) {
    std::string whole = key + endings_.bytes(dfa_state);
    DfaState* planned = parser_.arena().dfa.after(parser_.arena().dfa.of(keys), whole);
    if (planned && planned->accepting) then = parser_.given_key(context, whole);
  }
  return of(dfa_state, then);
}

const Witness* Witnesses::at(const State* state) {
  const Witness* best = state->can_stop ? &kNothingLeft : &kNoWitness;
  for (auto [dfa_state, context, key] : state->items)
    best = cheaper(best, of(dfa_state, context, spelled(key)));
  return best;
}

// The last byte is scanned without a closure, as in Prices::price_inside, so that mask and accept agree.
const Witness* Witnesses::after_bytes(const State* state, std::string_view bytes) {
  const Witness* best = &kNoWitness;
  for (auto [dfa_state, context, key] :
       parser_.after_bytes(state, bytes.substr(0, bytes.size() - 1))->items) {
    parser_.arena().work.spend(1);
    if (DfaState* next = parser_.arena().dfa.after(dfa_state, bytes.substr(bytes.size() - 1)))
      best = cheaper(best, of(next, context, spelled(key) + bytes.back()));
  }
  return best;
}

const Witness* Witnesses::after_token(const State* state, TokenId token) {
  if (std::string_view bytes = parser_.index().bytes(token); !bytes.empty()) return after_bytes(state, bytes);
  return at(parser_.after_token(state, token));
}

const Witness* Witnesses::search(const State* start) {
  constexpr size_t kMostStates = 2000;
  struct TokenPath {
    const State* state;
    TokenId token;
    size_t before;
  };
  std::vector<TokenPath> paths{{start, kNoToken, 0}};
  std::unordered_set<const State*> seen{start};
  Bits allowed(parser_.index().words());
  for (size_t at = 0; at < paths.size(); ++at) {
    if (const Witness* found = this->at(paths[at].state); found->tokens != Witness::kUnspellable) {
      for (; at; at = paths[at].before) found = prepend_token(paths[at].token, found);
      return found;
    }
    if (paths.size() > kMostStates) continue;
    parser_.fill(paths[at].state, allowed);
    for_each_token(allowed, [&](TokenId token) {
      parser_.arena().work.spend(4);
      const State* next = parser_.after_token(paths[at].state, token);
      if (seen.insert(next).second) paths.push_back({next, token, at});
    });
  }
  return &kNoWitness;
}

const Witness* Witnesses::of(Context* context) {
  std::vector<Context*> open;
  for (; context != parser_.top() && !by_context_.contains(context); context = route(context).frame.parent)
    open.push_back(context);
  const Witness* witness = context == parser_.top() ? &kNothingLeft : by_context_[context];
  for (Context* each : open | std::views::reverse) {
    witness = prepend(route(each).frame.node, witness);
    by_context_[each] = witness;
  }
  return witness;
}

const Witness* Witnesses::prepend(Node* node, const Witness* rest) {
  for (std::vector<Node*> pending{node}; !pending.empty();) {
    node = pending.back();
    pending.pop_back();
    const Plan& plan = plans_.of(node);
    if (!plan.weight) continue;
    parser_.arena().work.spend(1 + plan.parts.size() * plan.rounds);
    if (node->kind == Node::kTerminal) rest = prepend(node->dfa_state, rest);
    for (uint32_t round = 0; round < plan.rounds; ++round)
      pending.insert(pending.end(), plan.parts.begin(), plan.parts.end());
  }
  return rest;
}

const Witness* Witnesses::prepend(DfaState* dfa_state, const Witness* rest) {
  if (dfa_state->special_token != kNoToken) return prepend_token(dfa_state->special_token, rest);
  std::vector<const Ending*> fresh;
  const Ending* left = endings_.of(dfa_state);
  for (; left && !prepended_.contains({left, rest}); left = left->rest) fresh.push_back(left);
  const Witness* witness = left ? prepended_[{left, rest}] : rest;
  constexpr size_t kWorthSharing = 32;  // The DFA states along a long ending each need its rest.
  for (size_t at = fresh.size(); at--;) {
    witness = prepend_byte(fresh[at]->byte, witness);
    if (!at || fresh.size() > kWorthSharing) prepended_[{fresh[at], rest}] = witness;
  }
  return witness;
}

const Witness* Witnesses::prepend_byte(uint8_t byte, const Witness* rest) {
  const Trie& trie = parser_.index().trie();
  parser_.arena().work.spend(4);
  Witness* longer = pool_.make<Witness>(Witness::kUnspellable, byte, rest);
  const TrieNode* node = &trie.nodes[0];
  for (const Witness* left = longer; (node = trie.child(*node, left->symbol));) {
    left = left->rest;
    if (node->token != kNoToken && left->tokens < longer->tokens) longer->tokens = left->tokens + 1;
  }
  return longer;
}

const Witness* Witnesses::prepend_token(TokenId token, const Witness* rest) {
  if (std::string_view bytes = parser_.index().bytes(token); !bytes.empty()) {
    for (char byte : bytes | std::views::reverse) rest = prepend_byte(static_cast<uint8_t>(byte), rest);
    return rest;
  }
  uint32_t tokens = rest->tokens + (rest->tokens != Witness::kUnspellable);
  return pool_.make<Witness>(tokens, Parser::kFirstTokenSymbol + static_cast<int32_t>(token), rest);
}

}  // namespace constrained
