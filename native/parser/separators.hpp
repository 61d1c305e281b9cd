// A shortcut past the crossings. In most languages a space makes room for any lexeme, so no text can lead to
// a dead end.
//
// A lexer state is *safe* if each lexeme that the grammar has after its gap can follow it and leave a safe
// state, and if the region can end or be interrupted there, where the grammar has that. One ignored lexeme
// may come first. From a safe state, every context can be finished. This is a greatest fixed point, found for
// the states that are asked about.
//
// A gap's exceptions only let more through, so they are left out here, and few states remain.
#pragma once

#include <unordered_map>

#include "parser/lexer_layer.hpp"

namespace constrained {

class Separators {
 public:
  // The grammar's embedded parts must not change in whether they are productive.
  Separators(Work& work, Grammar& grammar) : work_(work), grammar_(grammar) {}

  bool is_safe(const LexerState* state) {
    if (!state->is_safe) state->is_safe = decide(state);
    has_safe_states_ |= *state->is_safe;
    return *state->is_safe;
  }
  // Among those that were asked about.
  bool has_safe_states() const { return has_safe_states_; }

 private:
  void find_followers();
  bool decide(const LexerState* state);
  // These take each new state on trust, until `decide` has found otherwise.
  bool may_be_safe(const LexerState* state);
  bool lets_all_follow(const LexerState* state);
  bool can_follow(Node* leaf, const LexerState* state);

  Work& work_;
  Grammar& grammar_;
  std::unordered_map<const Gap*, std::vector<Node*>> followers_;  // The leaves that may come after each gap.
  bool has_safe_states_ = false;
  std::unordered_map<const LexerState*, bool> verdicts_;
  // The leaves that can't follow a state directly. Most states lead to the same one, after a space.
  std::unordered_map<const LexerState*, std::vector<Node*>> refused_;
  std::vector<const LexerState*> trusted_;
};

}  // namespace constrained
