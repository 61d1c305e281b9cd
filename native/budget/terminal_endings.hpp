// An *ending* is a text that takes a DFA state to an accepting one. A* finds a shortest, with the
// expression's `min_length` as its heuristic. Where no ceiling relies on that and A* is slow, a greedy search
// finds any.
#pragma once

#include "budget/bounds.hpp"
#include "budget/weight.hpp"

namespace constrained {

// A list of bytes; null is the empty one. DFA states along one path share it.
struct Ending {
  uint8_t byte;
  const Ending* rest;
  Weight weight;
};

class TerminalEndings {
 public:
  TerminalEndings(Arena& arena, Pool& pool, Bounds& bounds) : arena_(arena), pool_(pool), bounds_(bounds) {}

  // At least the ending's weight. A long ending is only estimated here, and searched for when it is needed.
  Weight weight(DfaState* dfa_state);
  const Ending* of(DfaState* dfa_state);
  std::string bytes(DfaState* dfa_state);

 private:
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

  Weight compute_weight(DfaState* dfa_state);
  Found find(DfaState* dfa_state, uint64_t longest);
  Found search(DfaState* start, uint64_t longest, bool is_patient, bool is_greedy);
  const Ending* trace(std::span<const BytePath> paths, size_t last, const Ending* rest);

  Arena& arena_;
  Pool& pool_;
  Bounds& bounds_;
  std::unordered_map<DfaState*, Weight> weights_;
  std::unordered_map<DfaState*, const Ending*> endings_;
  // An ending is *tight* if it is exactly as long as the heuristic says. No path through its state can beat
  // it, so a search that reaches the state stops there, with the result that it would have found anyway.
  std::unordered_map<DfaState*, const Ending*> tight_endings_;
};

}  // namespace constrained
