// A *plan* is a short way to match a node: the lightest of its arcs, found as a least fixed point over the
// grammar. A *route* is a short way to finish all that a context has open: a shortest path through the graph
// of contexts to the top, where each frame weighs as much as its node's plan.
#pragma once

#include "budget/terminal_endings.hpp"
#include "parser/parser.hpp"

namespace constrained {

// A terminal has no parts: it is written as its DFA state's ending.
struct Plan {
  Weight weight = kNever;
  std::span<Node* const> parts = {};
  uint32_t rounds = 1;      // How often the parts are repeated.
  Expr* keys = nullptr;     // The distinct keys that it writes, which must still be unused.
  bool is_batched = false;  // They are a batch; see `with_many_keys`.
};

struct Route {
  Weight weight = kNever;
  Frame frame = {};      // The first frame of the path. The top context has none.
  Expr* keys = nullptr;  // Those of all the plans on the path.
  bool is_batched = false;
};

class Plans {
 public:
  Plans(Parser& parser, TerminalEndings& endings);

  // Only for the nodes of a route.
  const Plan& of(Node* node);
  const Route& of(Context* context);

 private:
  void plan_grammar();
  Plan compute(Node* node);
  Plan joined(const std::vector<Node*>& parts);
  std::vector<Node*> required_members(const Progress& progress);
  Node* lightest(std::span<const MembersSpec::Option> options);
  std::optional<Plan> only_required(const Progress& progress);
  std::optional<Plan> with_many_keys(const Progress& progress);
  Plan search_members(Node* start);
  Plan of_region(Node* region);
  Plan of_crossing(const Crossing& crossing);
  Node* node_for(const Crossing* crossing);
  Crossings& crossings();
  std::span<const Frame> frames_of(Context* context);
  Expr* either(Expr* keys, Expr* more);

  Parser& parser_;
  Arena& arena_;
  Pool& pool_;
  Grammar& grammar_;
  TerminalEndings& endings_;
  bool is_planned_ = false;
  std::optional<Crossings> crossings_;
  Memo<Node*, Plan> plans_{pool_};
  Memo<Context*, Route> routes_{pool_};
};

}  // namespace constrained
