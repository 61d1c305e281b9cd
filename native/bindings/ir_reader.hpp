// Reads the IR (constrained/grammar/nodes.py) straight from its Python objects, so that a grammar
// crosses over in one call with nothing serialized. It needs the GIL and the arena's lock.
#pragma once

#include <nanobind/nanobind.h>

#include <map>

#include "parser/grammar.hpp"

namespace constrained {

class ExprReader {
 public:
  explicit ExprReader(Exprs& exprs) : exprs_(exprs) {}

  Expr* read(nanobind::handle node) { return exprs_.scope(read(node, 0)); }
  // Its assertions are left to see the text around it.
  Expr* read_open(nanobind::handle node) { return read(node, 0); }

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
  // The lexemes and edges of a lexed region, without what lies inside the edges.
  std::vector<Node*> read_symbols(const nanobind::tuple& symbols);

 private:
  Node* node_for(nanobind::handle source);
  void define(Node* node, nanobind::handle source);
  void define_edge(Node* node, nanobind::handle source, Node* body);
  Node* lexeme(nanobind::handle source);
  Contest contest(nanobind::handle lexeme);
  const Gap* gap(nanobind::handle source);
  MembersSpec members(nanobind::handle source);
  std::vector<MembersSpec::Option> options(nanobind::handle member);

  ExprReader exprs_;
  Grammar& grammar_;
  struct Undefined {
    Node* node;
    nanobind::handle source;
    bool is_lexed;
  };
  bool is_lexed_ = false;                                      // The node at hand lies in a lexed region.
  std::array<std::unordered_map<PyObject*, Node*>, 2> known_;  // By that flag.
  std::unordered_map<PyObject*, const Gap*> gaps_;
  std::map<std::pair<Contest, const Gap*>, Node*> lexemes_;
  std::vector<Undefined> undefined_;  // A queue, as grammars can be deep.
};

}  // namespace constrained
