// A short way to match each node of a grammar, and to close all that a context has open.
#pragma once

#include "budget/terminal_endings.hpp"
#include "parser/grammar.hpp"
#include "parser/state.hpp"

namespace constrained {

// A terminal has no parts: it is written as its lexeme's ending.
struct Plan {
  Weight weight = kNever;
  std::vector<Node*> parts = {};
  uint32_t rounds = 1;
  Expr* keys = nullptr;  // The spellings of the distinct keys that it counts on being unused.
};

struct Route {
  Weight weight = kNever;
  Frame frame = {};  // The top context has none.
  Expr* keys = nullptr;
};

class Plans {
 public:
  Plans(Arena& arena, Grammar& grammar, TerminalEndings& endings, Context* top);

  const Plan& of(Node* node);
  const Route& of(Context* context);

 private:
  Plan compute(Node* node);
  Plan joined(std::vector<Node*> parts);
  std::optional<Plan> only_required(const Progress& progress);
  Plan search_members(Node* start);
  Expr* either(Expr* keys, Expr* more);

  Arena& arena_;
  Grammar& grammar_;
  TerminalEndings& endings_;
  std::unordered_map<Node*, Plan> plans_;
  std::unordered_map<Context*, Route> routes_;
};

}  // namespace constrained
