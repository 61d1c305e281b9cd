#include "budget/witnesses.hpp"

#include <unordered_set>

#include "support/utf8.hpp"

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

// A large source has too many endings to keep a witness for each. So a quote's ending is spelled apart from
// what follows it, which may take one token more, and a long one counts a token for each byte.
uint32_t Witnesses::price(DfaState* dfa_state, Context* context) {
  constexpr uint64_t kShort = 8;
  const Weight ending = endings_.weight(dfa_state);
  if (!(dfa_state->expr->features & kQuote) || ending < kShort * kByte || ending >= kNonTokenByte)
    return of(dfa_state, context)->tokens;
  uint64_t tokens = ending / kByte;
  if (tokens <= kLongEnding) tokens = fewest_tokens(endings_.bytes(dfa_state));
  tokens += of(parser_.arena().dfa.of(parser_.arena().exprs.empty()), context)->tokens;
  return static_cast<uint32_t>(std::min<uint64_t>(tokens, Witness::kUnspellable));
}

uint32_t Witnesses::fewest_tokens(std::string_view text) {
  parser_.arena().work.spend(text.size() / 4);
  std::vector<Witness> suffixes(text.size() + 1, kNothingLeft);
  for (size_t at = text.size(); at--;)
    suffixes[at] = with_byte(static_cast<uint8_t>(text[at]), &suffixes[at + 1]);
  return suffixes[0].tokens;
}

DfaState* Witnesses::after_key(Expr* keys, const Key* key) {
  Dfa& dfa = parser_.arena().dfa;
  if (key && key->head && !dfa.after(dfa.of(keys), spelled(key->head))) return nullptr;
  return dfa.after(dfa.of(keys), spelled(key));
}

// The item's key with its terminal's ending.
const Key* Witnesses::whole_key(const Item& item) {
  const Key* key = item.key;
  for (const Ending* left = endings_.of(item.dfa_state); left; left = left->rest)
    key = parser_.states().key(key, left->byte);
  return key;
}

// The context after the item's terminal. Inside a distinct key, one route serves all keys, except those that
// the route itself goes on to write.
Context* Witnesses::after_whole_key(const Item& item, KeyBatch batch) {
  if (!item.context->wants_key) return item.context;
  Context* then = parser_.given_key(item.context, std::nullopt, batch);
  const Route& planned = route(then);
  if (!planned.keys) return then;
  const Key* key = whole_key(item);
  if (DfaState* rest = after_key(planned.keys, key); !rest || !rest->accepting) return then;
  if (planned.is_batched && batch == KeyBatch::kFirst) return after_whole_key(item, KeyBatch::kSecond);
  return parser_.given_key(item.context, spelled(key), batch);
}

const Witness* Witnesses::at(const State* state) {
  const Witness* best = state->can_stop ? &kNothingLeft : &kNoWitness;
  for (const Item& item : state->items)
    best = cheaper(best, of(item.dfa_state, after_whole_key(item, KeyBatch::kFirst)));
  return best;
}

const Witness* Witnesses::after_token(const State* state, TokenId token) {
  std::string_view bytes = parser_.index().bytes(token);
  return bytes.empty() ? at(parser_.after_token(state, token)) : after_bytes(state, bytes, KeyBatch::kFirst);
}

// The last byte is scanned without a closure, as a step scans it. Given a batch, the first key that the bytes
// complete is not recorded, so that many tokens share one context and one route. If that may repeat a key, it
// tries the second batch, and at last records the key.
const Witness* Witnesses::after_bytes(const State* state, std::string_view bytes,
                                      std::optional<KeyBatch> batch) {
  std::vector<const Key*> completed;
  const Witness* best = &kNoWitness;
  const auto last = static_cast<uint8_t>(bytes.back());
  const KeyBatch planned = batch.value_or(KeyBatch::kFirst);
  for (Item item :
       parser_.items_after(state, bytes.substr(0, bytes.size() - 1), batch ? &completed : nullptr, planned)) {
    parser_.arena().work.spend(1);
    if (!(item.dfa_state = parser_.arena().dfa.after(item.dfa_state, last))) continue;
    if (item.context->wants_key) item.key = parser_.states().key(item.key, last);
    Context* then = after_whole_key(item, planned);
    if (may_repeat_a_key(item, then, completed)) {
      bool has_second_batch = planned == KeyBatch::kFirst && route(then).is_batched;
      return after_bytes(state, bytes, has_second_batch ? std::optional(KeyBatch::kSecond) : std::nullopt);
    }
    best = cheaper(best, of(item.dfa_state, then));
  }
  return best;
}

// Whether one of the completed keys may come again: among the others, as the item's own, or on the route.
bool Witnesses::may_repeat_a_key(const Item& item, Context* then, std::span<const Key* const> completed) {
  if (completed.empty()) return false;
  Exprs& exprs = parser_.arena().exprs;
  Expr *planned = route(then).keys, *later = exprs.nothing();
  const Key* next = item.context->wants_key ? whole_key(item) : nullptr;
  for (const Key* key : completed | std::views::reverse) {
    if (next && next->head) return true;  // Too long to be worth comparing.
    if (next)
      later = exprs.with_text(later, canonical_json(decode_utf8(spelled(next)).value()), /*is_json=*/true);
    if ((planned && after_key(planned, key)) || (next && after_key(exprs.json_spellings(later), key)))
      return true;
    next = key;
  }
  return false;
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
  for (; context != parser_.top() && !by_context_.find(context); context = route(context).frame.parent)
    open.push_back(context);
  const Witness* witness = context == parser_.top() ? &kNothingLeft : *by_context_.find(context);
  for (Context* each : open | std::views::reverse) {
    witness = prepend(route(each).frame.node, witness);
    by_context_.put(each, witness);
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
  for (; left && !prepended_.find({left, rest}); left = left->rest) fresh.push_back(left);
  const Witness* witness = left ? *prepended_.find({left, rest}) : rest;
  constexpr size_t kWorthSharing = 32;  // The DFA states along a long ending each need its rest.
  for (size_t at = fresh.size(); at--;) {
    witness = prepend_byte(fresh[at]->byte, witness);
    if (!at || fresh.size() > kWorthSharing) prepended_.put({fresh[at], rest}, witness);
  }
  return witness;
}

Witness Witnesses::with_byte(uint8_t byte, const Witness* rest) {
  const Trie& trie = parser_.index().trie();
  Witness longer{Witness::kUnspellable, byte, rest};
  const TrieNode* node = &trie.nodes[0];
  for (const Witness* left = &longer; (node = trie.child(*node, left->symbol));) {
    left = left->rest;
    if (node->token != kNoToken && left->tokens < longer.tokens) longer.tokens = left->tokens + 1;
  }
  return longer;
}

const Witness* Witnesses::prepend_byte(uint8_t byte, const Witness* rest) {
  parser_.arena().work.spend(4);
  return pool_.make<Witness>(with_byte(byte, rest));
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
