// Copies what is live from one parser into a new one, as a copying garbage collector does.
//
// Live are the grammar and the states that Python holds, with all that they point to. What is only cached
// (derivatives, transitions, closures, masks, prices) is left behind, and computed again when it is needed.
// Each copy is made by the usual constructor, so it is hash-consed, and later states can meet it again.
#pragma once

#include "budget/witnesses.hpp"

namespace constrained {

// Hold the locks of both parsers.
class Copier {
 public:
  // Copies the grammar.
  Copier(Parser& from, Parser& to);

  const State* copy(const State* state);
  const Witness* copy(const Witness* witness);

 private:
  Expr* copy(Expr* expr);
  DfaState* copy(DfaState* dfa_state);
  Node* copy(Node* node);
  std::vector<Arc> copy(std::span<const Arc> arcs);
  MembersSpec copy(const MembersSpec& spec);
  Contest copy(const Contest& contest);
  const Gap* copy(const Gap* gap);
  Context* copy(Context* context);
  Context* copy_with_known_parents(Context* context);

  Parser& to_;
  Grammar& grammar_;
  bool keeps_arena_;
  std::unordered_map<Expr*, Expr*> exprs_;
  std::unordered_map<Node*, Node*> nodes_;
  std::unordered_map<const MembersSpec*, const MembersSpec*> specs_;
  std::unordered_map<const Gap*, const Gap*> gaps_;
  std::unordered_map<Context*, Context*> contexts_;
  std::unordered_map<const Witness*, const Witness*> witnesses_;
};

}  // namespace constrained
