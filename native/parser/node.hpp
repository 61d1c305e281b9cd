// A grammar as the parser sees it: a graph of nodes, each of which matches a terminal or any one of its arcs.
// A node stands for the rest of a rule, like the part after the dot in an Earley item:
//
//     list ::= "[" item "]"     is     list -> ("[", rest)    rest -> (item, "]")
//
// Nodes for counted repeats and for objects get their arcs on first use.
#pragma once

#include "lexer/dfa.hpp"

namespace constrained {

struct Node;
struct MembersSpec;
struct Progress;
struct Lexeme;
struct LexerState;
struct Gap;
struct Crossing;

struct Arc {
  Node* head;  // Match this, if there is one,
  Node* tail;  // and then this.
  bool operator==(const Arc&) const = default;
};

struct Node {
  enum Kind : uint8_t {
    kEnd,       // the empty text
    kTerminal,  // a DFA state
    kRule,      // the arcs as given
    kRepeat,    // `body`, `least` to `most` times
    kMembers,   // the rest of an object or set, after `progress`
    kAfterKey,  // a placeholder for the node after a distinct key, until the key's text is known
    // The lexer layer's nodes, into which the predictor does not look.
    kLexed,       // `body`, a lexed region that ends with the kLeave node; it begins with `gap`
    kLexeme,      // in a region: `lexeme`
    kEmbedded,    // in a region: `body`, which is not lexed; `gap` follows it
    kLeave,       // the end of a region
    kLexerState,  // in a context: the lexer goes on from `state`
    kCrossing,    // in a plan: the text of `crossing`
  };

  Kind kind;
  bool productive = true;  // It matches something. Arcs through other nodes are dropped.
  bool expanded = false;
  std::span<Arc> arcs = {};

  DfaState* dfa_state = nullptr;
  Node* body = nullptr;
  uint32_t least = 0, most = 0;
  const Progress* progress = nullptr;
  union {
    const Gap* gap;
    const Lexeme* lexeme;
    const LexerState* state;
    const Crossing* crossing;
  } lexical = {};
  uint32_t extra = 0;  // For kAfterKey: the index of the `Extra` whose key it follows.

  // The predictor's scratch space, valid during the closure that is numbered `seen_in`.
  uint32_t call = 0;
  uint64_t seen_in = 0;
  uintptr_t first_parent = 0;

  bool is_leaf() const { return kind == kTerminal || kind >= kLexed; }

  // Whether it is a Kleene star, so that matching it twice is the same as matching it once.
  bool is_star() const {
    if (kind == kRepeat) return !least && most == kUnbounded;
    const Expr* expr = kind == kTerminal ? dfa_state->expr : nullptr;
    return expr && expr->kind == constrained::Kind::Repeat && !expr->least() && expr->most() == kUnbounded;
  }
};

}  // namespace constrained
