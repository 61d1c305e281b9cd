// One compiled grammar: an Earley recognizer whose terminals run on the lazy DFA.
//
// A byte moves each item of a state along the DFA (Earley's scan). Where a terminal may end, the closure of
// its context adds the terminals that may follow. So the parser works only at the ends of terminals, and
// there is no longest-match rule: a terminal that may end and may go on does both.
//
// Any thread may call it. What is already cached is read without a lock.
#pragma once

#include <functional>

#include "parser/predictor.hpp"

namespace constrained {

// How much a step knows of the distinct keys that its tokens pass through. Steps handle many tokens at once,
// so they can't record which key a token completes. In a set of strings, after `["a`:
enum class KeyKnowledge {
  kExact,     // No distinct key lies on the way.
  kUnknown,   // One does, as for `",`. What follows a key is the same whichever it was.
  kToVerify,  // Two do, as for `","a"`, so the second may repeat the first. Such tokens are run one by one.
};

class Parser {
 public:
  static constexpr int32_t kFirstTokenSymbol = 256;  // A symbol is a byte, or this plus a token's id.

  Parser(std::shared_ptr<Arena> arena, uint64_t steps, uint64_t bytes)
      : arena_(std::move(arena)), allowance_{steps, bytes, &pool_} {}

  Arena::Lock lock() { return {*arena_, allowance_}; }
  Arena& arena() { return *arena_; }
  Context* top() { return states_.top(); }
  Grammar& grammar() { return grammar_; }
  const TokenIndex& index() const { return *arena_->index; }

  // Call once, when the grammar is defined. Null if it matches nothing.
  const State* start(Node* root);
  const State* stopped() const { return stopped_; }

  // These give null for what is not allowed.
  const State* after_token(const State* state, TokenId token);
  const State* after_bytes(const State* state, std::string_view bytes);

  std::string next_bytes(const State* state);
  std::string forced_bytes(const State* state);
  // The length of each prefix of the symbols after which the output is a sentence.
  std::vector<size_t> ends(const State* state, std::span<const int32_t> symbols);

  // mask.cpp. The row has at least the vocabulary's words. Says whether any token is allowed.
  bool fill(const State* state, std::span<uint32_t> row);

  // These need the lock. The tokens of a state's steps are its mask, but for special tokens.
  void for_each_step(const State* state,
                     const std::function<void(const Step&, const Item&, KeyKnowledge)>& visit);
  // The context after a whole distinct key. With no key given, none is added to those seen.
  Context* given_key(Context* context, std::optional<std::string_view> key);

 private:
  // A mutable state, for the bytes inside a token. Only the state after the last byte is interned.
  struct Cursor {
    std::vector<Item> items, next;
    std::vector<Frame> ended;
    bool can_stop;
  };

  static Cursor& cursor_at(const State* state);
  bool advance(Cursor& cursor, int32_t symbol);
  const State* settle(Cursor& cursor);
  const Transitions& transitions(DfaState* dfa_state);
  const State* closure(Context* context);

  const Mask* compute_mask(const State* state);
  const TokenSet* verified(const State* state, std::span<const TokenSet* const> candidates);

  std::shared_ptr<Arena> arena_;
  Pool pool_;
  Allowance allowance_;
  Grammar grammar_{*arena_, pool_};
  States states_{pool_};
  Predictor predictor_{*arena_, pool_, grammar_, states_};
  TokenSets own_sets_{pool_, arena_->index->words()};
  const State* stopped_ = states_.state({}, true);
};

}  // namespace constrained
