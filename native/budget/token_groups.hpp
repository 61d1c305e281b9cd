// The tokens of a step, grouped by the ending that the terminal needs after them. In a string's body, nearly
// all tokens leave it to a `"`, and the others fall into a dozen groups. A group has one price in any
// context.
//
// Like a step, it knows no grammar, so a vocabulary walks the trie once for each terminal.
#pragma once

#include "budget/terminal_endings.hpp"

namespace constrained {

struct TokenGroup {
  DfaState* dfa_state;  // Its ending ends the terminal after each of the tokens.
  const TokenSet* tokens;
};

class TokenGroups {
 public:
  TokenGroups(Arena& arena, Bounds& bounds, TerminalEndings& endings)
      : arena_(arena), bounds_(bounds), endings_(endings) {}

  std::span<const TokenGroup> of(const Frontier* from, DfaState* dfa_state);

 private:
  std::span<const TokenGroup> compute(const Frontier* from, DfaState* dfa_state, Heap& heap);
  std::span<const TokenGroup> walk(const Frontier* from, DfaState* dfa_state, DfaState* base, Heap& heap);

  Arena& arena_;
  Bounds& bounds_;
  TerminalEndings& endings_;
};

}  // namespace constrained
