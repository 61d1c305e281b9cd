// Whether an expression is alive, which means that it matches some text. Constructors settle that for most.
// Intersections, complements and assertions need a search, whose results are cached.
#include <queue>

#include "regex/expr.hpp"

namespace constrained {

bool Exprs::alive(Expr* expr) {
  if (expr->liveness != Liveness::Unknown) return expr->liveness == Liveness::Alive;
  bool found;
  switch (expr->kind) {
    case Kind::Concat: {
      Expr* rest = expr;
      while (rest->kind == Kind::Concat && rest->liveness == Liveness::Unknown && alive(rest->head())) {
        work_.spend(1);
        rest = rest->tail();
      }
      found = rest->kind == Kind::Concat ? rest->liveness == Liveness::Alive : alive(rest);
      break;
    }
    case Kind::Alt:
      found = std::ranges::any_of(expr->parts, [&](Expr* part) { return alive(part); });
      break;
    case Kind::Repeat:
    case Kind::Shortest:
    case Kind::JsonBody:
    case Kind::JsonEscape:
      found = alive(expr->body());
      break;
    default:
      auto quote = as_quote(expr);
      if (!quote) return search(expr);
      found = completion(*quote, false).has_value();
  }
  expr->liveness = found ? Liveness::Alive : Liveness::Dead;
  return found;
}

// Best-first by `min_length`, and depth-first among equals, so a live state is rarely costly to prove.
bool Exprs::search(Expr* start) {
  std::unordered_map<Expr*, Expr*> came_from{{start, nullptr}};
  std::priority_queue<std::tuple<int64_t, size_t, Expr*>> queue;
  queue.emplace(0, 0, start);
  while (!queue.empty()) {
    Expr* expr = std::get<Expr*>(queue.top());
    queue.pop();
    work_.spend(Work::kNewObject + edges(expr).size());
    for (const Edge& edge : edges(expr)) {
      if (edge.target->liveness == Liveness::Alive) {
        for (; expr; expr = came_from[expr]) expr->liveness = Liveness::Alive;
        return true;
      }
      if (edge.target->liveness == Liveness::Unknown && came_from.emplace(edge.target, expr).second) {
        queue.emplace(-int64_t{edge.target->min_length}, came_from.size(), edge.target);
      }
    }
  }
  for (auto [expr, _] : came_from) expr->liveness = Liveness::Dead;
  return false;
}

// Counts prefixes a character at a time. Each live one stands for at least one text of its own.
uint64_t Exprs::count_texts(Expr* expr, uint64_t ceiling) {
  std::unordered_map<Expr*, uint64_t> prefixes{{expr, 1}}, ever_seen;
  uint64_t texts = 0;
  for (size_t length = 0; !prefixes.empty(); ++length) {
    ever_seen.insert(prefixes.begin(), prefixes.end());
    if (length >= ever_seen.size()) return ceiling;  // Some path has looped.
    std::unordered_map<Expr*, uint64_t> longer;
    uint64_t open = 0;
    for (auto [state, count] : prefixes) {
      texts += state->nullable ? count : 0;
      work_.spend(Work::kNewObject + edges(state).size());
      for (const Edge& edge : live_edges(state)) {
        uint64_t more = count * (edge.last - edge.first + 1);
        longer[edge.target] += more;
        if (texts + (open += more) >= ceiling) return ceiling;
      }
    }
    prefixes = std::move(longer);
  }
  return std::min(texts, ceiling);
}

}  // namespace constrained
