// One compiled grammar: moves from state to state, and gives each state's mask.
//
// Any thread may call it. What is already cached is read without a lock.
#pragma once

#include <functional>

#include "parser/predictor.hpp"

namespace constrained {

// Steps are shared, so they can't note which key a token completes. That only matters to a token
// that reaches into the next key as well; those few are tried one by one.
enum class KeyKnowledge { kExact, kUnknown, kToVerify };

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
  // After how many of the symbols the output is a sentence, each time that it is.
  std::vector<size_t> ends(const State* state, std::span<const int32_t> symbols);

  // mask.cpp. The row has at least the vocabulary's words. Says whether any token is allowed.
  bool fill(const State* state, std::span<uint32_t> row);

  // These need the lock. The tokens of a state's steps are its mask, but for special tokens.
  void for_each_step(const State* state,
                     const std::function<void(const Step&, const Item&, KeyKnowledge)>& visit);
  // Where to go on once a key is whole. Without the key, as if it could come again.
  Context* given_key(Context* context, std::optional<std::string_view> key);

 private:
  // A state on its way through a token; only the last one is worth interning.
  struct Cursor {
    std::vector<Item> items, next;
    std::vector<Frame> ended;
    bool can_stop;
  };

  static Cursor& cursor_at(const State* state);
  bool advance(Cursor& cursor, int32_t symbol);
  const State* settle(Cursor& cursor);
  const Moves& moves(Lexeme* lexeme);
  const State* opening(Context* context);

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
