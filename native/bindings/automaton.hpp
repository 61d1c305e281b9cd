// An expression's DFA over code points, in the form that `queries.automaton` returns.
#pragma once

#include "regex/expr.hpp"

namespace constrained {

using Automaton = std::vector<std::pair<bool, std::vector<std::tuple<uint32_t, uint32_t, size_t>>>>;

inline std::optional<Automaton> automaton_of(Exprs& exprs, Expr* start, size_t max_states) {
  std::vector<Expr*> states{start};
  std::unordered_map<Expr*, size_t> numbers{{states[0], 0}};
  Automaton result;
  if (!exprs.alive(states[0])) return result;
  while (result.size() < states.size()) {
    if (states.size() > max_states) return std::nullopt;
    Expr* state = states[result.size()];
    auto& edges = result.emplace_back(state->nullable, Automaton::value_type::second_type()).second;
    for (const Edge& edge : exprs.live_edges(state)) {
      auto [entry, is_new] = numbers.emplace(edge.target, states.size());
      if (is_new) states.push_back(edge.target);
      edges.emplace_back(edge.first, edge.last, entry->second);
    }
  }
  return result;
}

}  // namespace constrained
