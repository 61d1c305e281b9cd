// One compiled grammar: an Earley recognizer whose terminals run on the lazy DFA.
//
// A byte moves each item of a state along the DFA (Earley's scan). Where a terminal may end, the closure of
// its context adds the terminals that may follow. So the parser works only at the ends of terminals, and
// a terminal that may end and may go on does both. The longest match is the lexer layer's (lexing.hpp).
//
// Any thread may call it. What is already cached is read without a lock.
#pragma once

#include <functional>

#include "parser/lexing.hpp"

namespace constrained {

// How much a step knows of the distinct keys that its tokens pass through. Steps handle many tokens at once,
// so they can't record which key a token completes. In a set of strings, after `["a`:
enum class KeyKnowledge {
  kExact,     // No distinct key lies on the way.
  kOldKey,    // One does, which an item of the state has begun, as for `",`. Any key is followed by the same.
  kNewKey,    // The same, but the key begins inside the token.
  kToVerify,  // Two do, as for `","a"`, so the second may repeat the first. Such tokens are run one by one.
};

class Parser {
 public:
  static constexpr int32_t kFirstTokenSymbol = 256;  // A symbol is a byte, or this plus a token's id.

  Parser(std::shared_ptr<Arena> arena, uint64_t work, uint64_t bytes)
      : arena_(std::move(arena)), allowance_{heap_, work, bytes} {}

  Arena::Lock lock() { return {*arena_, allowance_}; }
  Arena& arena() { return *arena_; }
  Heap& heap() { return heap_; }
  Allowance& allowance() { return allowance_; }
  States& states() { return states_; }
  Context* top() { return states_.top(); }
  Lexing& lexing() { return *lexing_; }
  Grammar& grammar() { return grammar_; }
  const TokenIndex& index() const { return *arena_->index; }

  // Call once, when the grammar is defined.
  void prepare();
  // Null if the grammar matches nothing.
  const State* start(Node* root);
  const State* stopped() const { return stopped_; }

  // These give null for what is not allowed.
  const State* after_token(const State* state, TokenId token);
  const State* after_bytes(const State* state, std::string_view bytes);

  std::string next_bytes(const State* state);
  std::string forced_bytes(const State* state);
  // Like `after_bytes`. It also lists the length of each prefix of the symbols that ends a sentence, but the
  // empty one.
  const State* after_symbols(const State* state, std::span<const int32_t> symbols, std::vector<size_t>& ends);

  // mask.cpp. The row has at least the vocabulary's words. Says whether any token is allowed.
  bool fill(const State* state, std::span<uint32_t> row);

  // These need the lock. The tokens of a state's steps are its mask, but for special tokens.
  void for_each_step(const State* state,
                     const std::function<void(const Step&, const Item&, KeyKnowledge)>& visit);
  // The context after a whole distinct key. With no key given, none is added to those seen.
  Context* given_key(Context* context, std::optional<std::string_view> key,
                     KeyBatch batch = KeyBatch::kFirst);
  // The items after bytes that are allowed. With `completed`, the distinct keys that the bytes complete are
  // listed there, and the first is not added to those seen. Many tokens then share their contexts, but that
  // key may come twice.
  std::vector<Item> items_after(const State* state, std::string_view bytes,
                                std::vector<const Key*>* completed, KeyBatch batch = KeyBatch::kFirst);

 private:
  // A mutable state, for the bytes inside a token. Only the state after the last byte is interned.
  struct Cursor {
    std::vector<Item> items, next;
    std::vector<Frame> ended;
    bool can_stop;
    std::vector<const Key*>* completed;  // See `items_after`.
    KeyBatch batch;
  };

  static Cursor& cursor_at(const State* state);
  bool advance(Cursor& cursor, int32_t symbol);
  const State* settle(Cursor& cursor);
  const Transitions& transitions(DfaState* dfa_state);
  DfaState* after_byte(DfaState* dfa_state, uint8_t byte);
  Context* after_key(Cursor& cursor, const Item& item, size_t keys_before);
  const State* closure(Context* context);

  const ByteSet* bytes_after(Context* context);
  const Mask* compute_mask(const State* state);
  const Mask* laid_out(std::span<const TokenSet* const> sets);
  const TokenSet* verified(const State* state, std::span<const TokenSet* const> candidates);
  bool is_plainly_allowed(const State* state, std::string_view bytes);

  std::shared_ptr<Arena> arena_;
  Heap heap_;
  Allowance allowance_;
  Grammar grammar_{*arena_, heap_.pool};
  States states_{heap_.pool};
  Predictor predictor_{*arena_, grammar_, states_, heap_.pool};
  std::optional<Lexing> lexing_;
  const State* stopped_ = states_.state({}, true);
};

}  // namespace constrained
