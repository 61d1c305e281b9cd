// A witness is a concrete text that finishes the output: a short ending of the current terminal, then the
// plan of each frame on the context's route. In `{"a":[tr`, it is `ue` + `]` + `}`.
//
// It is built back to front, and each suffix notes the fewest tokens that spell it: dynamic programming over
// the token trie.
#pragma once

#include "budget/plans.hpp"
#include "parser/parser.hpp"

namespace constrained {

// A list, so that witnesses share their tails and each tail is priced once.
struct Witness {
  static constexpr uint32_t kUnspellable = UINT32_MAX;

  uint32_t tokens;
  int32_t symbol = -1;
  const Witness* rest = nullptr;  // Null at the end, and in one that is too long to be written out.

  // What is left after these bytes; null if it does not begin with them.
  const Witness* after(std::string_view bytes) const {
    const Witness* left = this;
    for (char byte : bytes) {
      if (left->symbol != static_cast<uint8_t>(byte)) return nullptr;
      left = left->rest;
    }
    return left;
  }
};

inline constexpr Witness kNothingLeft{0}, kNoWitness{Witness::kUnspellable};

// Either may be null.
inline const Witness* cheaper(const Witness* one, const Witness* other) {
  if (!one || !other) return one ? one : other;
  if (other->tokens != one->tokens) return other->tokens < one->tokens ? other : one;
  // Of two that cost the same, always the same one, whichever came first.
  for (const Witness *a = one, *b = other; a != b && a && b; a = a->rest, b = b->rest) {
    if (a->symbol != b->symbol) return a->symbol < b->symbol ? one : other;
  }
  return one;
}

class Witnesses {
 public:
  // One of more than `longest` bytes is not written out, and counts a token for each.
  Witnesses(Parser& parser, TerminalEndings& endings, uint64_t longest)
      : parser_(parser),
        pool_(parser.heap().pool),
        longest_(longest),
        endings_(endings),
        plans_(parser, endings) {}

  const Route& route(Context* context) { return plans_.of(context); }

  // The context must want no key.
  const Witness* of(DfaState* dfa_state, Context* context);
  // At least the tokens of that witness.
  uint32_t price(DfaState* dfa_state, Context* context);
  // These take the cheapest of a state's items; the token must be allowed.
  const Witness* at(const State* state);

  const Witness* after_token(const State* state, TokenId token);
  // The start's witness. If the vocabulary can't spell that, a breadth-first search over tokens finds one.
  const Witness* search(const State* start);

  // The state of `keys` after a key so far; null if that begins none of them.
  DfaState* after_key(Expr* keys, const Key* key);

 private:
  struct Prepended {
    const Ending* ending;
    const Witness* rest;
  };

  Context* after_whole_key(const Item& item, KeyBatch batch);
  const Witness* after_bytes(const State* state, std::string_view bytes, std::optional<KeyBatch> batch);
  bool may_repeat_a_key(const Item& item, Context* then, std::span<const Key* const> completed);
  const Key* whole_key(const Item& item);
  uint32_t fewest_tokens(std::string_view text);
  const Witness* of(Context* context);
  const Witness* prepend(Node* node, const Witness* rest);
  const Witness* prepend(DfaState* dfa_state, const Witness* rest);
  Witness with_byte(uint8_t byte, const Witness* rest);
  const Witness* prepend_byte(uint8_t byte, const Witness* rest);
  const Witness* prepend_token(TokenId token, const Witness* rest);

  Parser& parser_;
  Pool& pool_;
  uint64_t longest_;
  TerminalEndings& endings_;
  Plans plans_;
  Memo<Context*, const Witness*> by_context_{pool_};
  Memo<Prepended, const Witness*> prepended_{pool_};
};

}  // namespace constrained
