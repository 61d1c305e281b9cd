// Reads the IR (constrained/grammar/nodes.py) straight from its Python objects, so that a grammar
// crosses over in one call with nothing serialized. It needs the GIL and the arena's lock.
#pragma once

#include <nanobind/nanobind.h>

#include "parser/grammar.hpp"

namespace constrained {

class ExprReader {
 public:
  explicit ExprReader(Exprs& exprs) : exprs_(exprs) {}

  Expr* read(nanobind::handle node) { return exprs_.scope(read(node, 0)); }

 private:
  Expr* read(nanobind::handle node, int depth);
  Expr* convert(nanobind::handle node, int depth);
  Expr* choice(nanobind::handle node, size_t many_texts, int depth);

  Exprs& exprs_;
  std::unordered_map<PyObject*, Expr*> done_, classes_;
};

class GrammarReader {
 public:
  GrammarReader(Exprs& exprs, Grammar& grammar) : exprs_(exprs), grammar_(grammar) {}

  Node* read(nanobind::handle root);

 private:
  Node* node_for(nanobind::handle source);
  void define(Node* node, nanobind::handle source);
  MembersSpec members(nanobind::handle source);
  std::vector<MembersSpec::Option> options(nanobind::handle member);

  ExprReader exprs_;
  Grammar& grammar_;
  std::unordered_map<PyObject*, Node*> known_;
  std::vector<std::pair<Node*, nanobind::handle>> undefined_;  // A queue, as grammars can be deep.
};

}  // namespace constrained
