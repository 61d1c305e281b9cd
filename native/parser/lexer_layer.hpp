// The lexer layer: lexemes that give way to longer matches, look past their end, and have ignored text
// between them.
//
// All of that is a condition on the text to come, so the layer is a finite automaton over lexemes. Its state
// is a guard (see regex/lexemes.cpp) and the *gap*, which says what may be ignored there. From a state, a
// lexeme has one *variant* for each state that it can lead to, and a variant is an ordinary terminal.
#pragma once

#include <map>

#include "lexer/arena.hpp"
#include "parser/node.hpp"

namespace constrained {

// These mirror the IR.
struct Contest {
  Expr *pattern, *rivals, *excluded;
  auto operator<=>(const Contest&) const = default;
};

struct Gap {
  using Exception = std::pair<Contest, Contest>;

  std::span<Node* const> ignored;
  std::span<Expr* const> classes;  // The characters that lookbehinds tell apart, if they see earlier lexemes.
  std::span<const Exception> exceptions = {};
  const Gap* without_exceptions = nullptr;
};

struct Lexeme {
  Contest contest;
  const Gap* gap;  // After it. Null keeps the one before it.
};

struct LexerState {
  static constexpr uint64_t kNoCharacter = UINT64_MAX;

  Expr* guard;
  const Gap* gap;
  uint64_t before = kNoCharacter;  // A character of the same class as the last one.
  Node* node = nullptr;            // Stands for the state in a context.
  mutable const ByteSet* first_bytes = nullptr;
  mutable std::optional<bool> is_safe = {};  // See separators.hpp.
};

struct Variant {
  Node* terminal;  // The end node if it matches only the empty text.
  const LexerState* to;
};

class Grammar;

class LexerLayer {
 public:
  LexerLayer(Arena& arena, Grammar& grammar, Pool& pool) : arena_(arena), grammar_(grammar), pool_(pool) {}

  void define(Node* node, const Lexeme& lexeme);
  const Gap* gap(std::span<Node* const> ignored, std::span<Expr* const> classes,
                 std::span<const Gap::Exception> exceptions);
  const LexerState* state(Expr* guard, const Gap* gap, uint64_t before = LexerState::kNoCharacter);
  const LexerState* without_exceptions(const LexerState* of) {
    return of->gap->without_exceptions == of->gap ? of
                                                  : state(of->guard, of->gap->without_exceptions, of->before);
  }
  // At the start of a lexed region, and after a part that is embedded in it.
  const LexerState* start(const Gap* gap) { return state(arena_.exprs.anything(), gap); }

  // Two states that no text leads to. The first is that of all the text outside lexed regions. From the
  // second, only what takes no text can be crossed, which tells whether a region may end or be interrupted.
  const LexerState* outside() const { return &outside_; }
  const LexerState* probe() const { return &probe_; }

  std::span<const Variant> variants(Node* lexeme, const LexerState* from);
  // Includes the first byte of each lexeme that the state lets through.
  const ByteSet* first_bytes(const LexerState* state);

 private:
  struct Use {
    Node* lexeme;
    const LexerState* from;
  };
  struct StateKey {
    Expr* guard;
    const Gap* gap;
    uint64_t before;
  };

  // The part of a variant that does not depend on gaps, so that many lexemes and states share it.
  struct Reading {
    Node* terminal;
    Expr* guard;
    uint64_t last;
  };
  struct ReadingKey {
    Contest contest;
    Expr* guard;
    uint64_t before;
  };

  std::span<const Variant> compute_variants(Node* node, const LexerState* from);
  std::span<const Reading> readings(const ReadingKey& key, std::span<Expr* const> classes);
  std::span<const Reading> compute_readings(const ReadingKey& key, std::span<Expr* const> classes);
  Expr* open(Expr* pattern, uint64_t before);
  bool lets_all_through(Expr* guard, Expr* open);

  Arena& arena_;
  Grammar& grammar_;
  Pool& pool_;
  const Gap no_gap_ = {};
  const LexerState outside_{nullptr, &no_gap_}, probe_{arena_.exprs.empty(), &no_gap_};
  std::vector<const Lexeme*> lexemes_;
  Expr* any_beginning_ = nullptr;
  std::map<std::pair<std::vector<Node*>, std::vector<Expr*>>, const Gap*> plain_gaps_;
  Memo<StateKey, LexerState> states_{pool_};
  Memo<ReadingKey, std::span<const Reading>> readings_{pool_};
  Memo<Use, std::span<const Variant>> variants_{pool_};
};

}  // namespace constrained
