// An *ending* is a text that takes a DFA state to an accepting one. A* finds a shortest, with the
// expression's `min_length` as its heuristic, and stops at the first plain expression. Where no ceiling
// relies on a shortest ending and A* is slow, a greedy search finds any.
//
// Endings depend on the vocabulary alone, so those of shared states are cached for all its formats.
#pragma once

#include "budget/bounds.hpp"
#include "budget/plain_endings.hpp"

namespace constrained {

// A list of bytes; null is the empty one. DFA states along one path share it.
struct Ending {
  uint8_t byte;
  const Ending* rest;
  Weight weight;
};

class TerminalEndings {
 public:
  TerminalEndings(Arena& arena, const ByteTokens& bytes, Bounds& bounds)
      : arena_(arena), bytes_(bytes), bounds_(bounds), plain_(arena, bytes) {}

  // At least the ending's weight. A long ending is only estimated here, and searched for when it is needed.
  Weight weight(DfaState* dfa_state);
  const Ending* of(DfaState* dfa_state);
  std::string bytes(DfaState* dfa_state);
  // Up to so many short JSON texts that match, all with different values, in an order that depends on nothing
  // else.
  std::vector<std::u32string> distinct_texts(Expr* expr, size_t count);

 private:
  struct Known {
    std::optional<Weight> weight = {};
    std::optional<const Ending*> ending = {};
    // An ending is *tight* if it is exactly as long as the heuristic says. No path through its state can beat
    // it, so a search that reaches the state stops there, with the result that it would have found anyway.
    const Ending* tight_ending = nullptr;
  };
  struct BytePath {
    DfaState* dfa_state;
    uint64_t length;
    size_t before;
    uint8_t byte;
  };
  struct Found {
    enum { kEnding, kTooLong, kTooHard } outcome;
    const Ending* ending = nullptr;
    uint64_t least = 0;
  };

  Heap& heap_of(const DfaState* dfa_state) { return arena_.heaps.of(dfa_state->is_local()); }
  Known& known(DfaState* dfa_state);
  std::optional<Weight> plain_weight(const DfaState* dfa_state);
  const Ending* prepend(const DfaState* owner, uint8_t byte, const Ending* rest);
  Weight compute_weight(DfaState* dfa_state);
  Found find(DfaState* dfa_state, uint64_t longest);
  std::vector<Transitions::Range> successors(DfaState* dfa_state);
  Found search(DfaState* start, uint64_t longest, bool is_patient, bool is_greedy);
  const Ending* trace(std::span<const BytePath> paths, size_t last, const Ending* rest);

  Arena& arena_;
  const ByteTokens& bytes_;
  Bounds& bounds_;
  PlainEndings plain_;
};

}  // namespace constrained
