// The shortest way to end a terminal, by A* over its lexemes.
#pragma once

#include "budget/bounds.hpp"
#include "budget/weight.hpp"

namespace constrained {

// A list of bytes; null is the empty one. Lexemes along one path share it.
struct Ending {
  uint8_t byte;
  const Ending* rest;
  Weight weight;
};

class TerminalEndings {
 public:
  TerminalEndings(Arena& arena, Pool& pool, Bounds& bounds) : arena_(arena), pool_(pool), bounds_(bounds) {}

  // Never less than the ending's. A long one is not searched for until it is needed.
  Weight weight(Lexeme* lexeme);
  const Ending* of(Lexeme* lexeme);
  std::string bytes(Lexeme* lexeme);

 private:
  struct Step {
    Lexeme* lexeme;
    uint64_t length;
    size_t before;
    uint8_t byte;
  };
  struct Found {
    enum { kEnding, kTooLong, kTooHard } outcome;
    const Ending* ending = nullptr;
    uint64_t least = 0;
  };

  Weight compute_weight(Lexeme* lexeme);
  Found find(Lexeme* lexeme, uint64_t longest);
  Found search(Lexeme* start, uint64_t longest, bool is_patient, bool is_greedy);
  const Ending* trace(std::span<const Step> steps, size_t last, const Ending* rest);

  Arena& arena_;
  Pool& pool_;
  Bounds& bounds_;
  std::unordered_map<Lexeme*, Weight> weights_;
  // A straight ending is as short as the lexeme's own estimate, so any search that meets it would take it.
  std::unordered_map<Lexeme*, const Ending*> endings_, straight_;
};

}  // namespace constrained
