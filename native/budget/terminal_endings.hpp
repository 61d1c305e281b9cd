// The shortest way to end a terminal, by A* over its lexemes.
#pragma once

#include <optional>

#include "arena.hpp"
#include "budget/bounds.hpp"
#include "budget/weight.hpp"

namespace constrained {

struct TerminalEnding {
  Weight weight;
  std::string bytes = {};  // None for a special token, or where they would be too many.
};

class TerminalEndings {
 public:
  // An ending of more than `longest` bytes is only weighed, and may be weighed too lightly.
  TerminalEndings(Arena& arena, Bounds& bounds, uint64_t longest)
      : arena_(arena), bounds_(bounds), longest_(longest) {}

  const TerminalEnding& of(Lexeme* lexeme);

 private:
  TerminalEnding compute(Lexeme* lexeme);
  std::optional<std::string> search(Lexeme* start, size_t most_visits, bool is_greedy);

  Arena& arena_;
  Bounds& bounds_;
  uint64_t longest_;
  std::unordered_map<Lexeme*, TerminalEnding> known_;
};

}  // namespace constrained
