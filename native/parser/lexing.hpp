// The closure in a grammar that has a lexer layer.
//
// A *lexing context* is a context with one frame, whose node is a lexer state. Its parent is an ordinary
// context, which the predictor takes to the lexemes that may come next. That prediction is the same for every
// lexer state, so it is made once, before and after ignored text. Each lexeme's variants then become items,
// but only if the output can still be finished from the lexer state that they lead to.
#pragma once

#include "parser/predictor.hpp"

namespace constrained {

class Lexing {
 public:
  Lexing(Arena& arena, Grammar& grammar, States& states, Predictor& predictor, Pool& pool)
      : arena_(arena), grammar_(grammar), states_(states), predictor_(predictor), pool_(pool) {}

  // Null for any context but a lexing one.
  static const LexerState* state_of(const Context* context) {
    return context->frames.size() == 1 && context->frames[0].node->kind == Node::kLexerState
               ? context->frames[0].node->lexical.state
               : nullptr;
  }
  Context* context(const LexerState* state, Context* inner);

  const State* closure(Context* context);
  // Includes each byte that may begin what follows a lexing context.
  const ByteSet* first_bytes(Context* context);

 private:
  struct Place {
    const LexerState* state;
    Context* context;
  };
  enum Verdict : uint64_t { kDead, kLive, kFirstSearch };  // Or the number of the last search that came by.

  void add_variants(Node* lexeme, const LexerState* from, Context* then);
  void go_on_in(Context* context);
  bool is_live_at_a_glance(const LexerState* state, const Context* context);
  bool is_live(const LexerState* state, Context* context);

  Arena& arena_;
  Grammar& grammar_;
  States& states_;
  Predictor& predictor_;
  Pool& pool_;
  Memo<Place, uint64_t> verdicts_{pool_};
  uint64_t search_ = kFirstSearch;

  // The closure and the search in progress.
  std::vector<Context*> contexts_;
  std::vector<Item> items_;
  std::vector<Frame> frames_;
  struct Visit {
    Place place;
    uint64_t* verdict;
    size_t came_from;
  };
  std::vector<Visit> visits_;
  std::vector<size_t> unexplored_;
};

}  // namespace constrained
