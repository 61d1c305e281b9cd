// Lookahead, lookbehind and anchors, wherever they stand.
//
// Passing a lookahead intersects its body with all that follows, so such derivatives carry the
// continuation inwards. A lookbehind holds a tracker: the derivative of its body by the text so far.
// It holds where the tracker is nullable, and the scope around it moves the trackers along.
#include <map>
#include <unordered_set>

#include "regex/expr.hpp"

namespace constrained {

Expr* Exprs::assertion(Kind kind, Expr* body) {
  if (body == nothing_) return nothing_;
  if (body == anything_) return empty_;
  return intern({
      .kind = kind,
      .nullable = body->nullable,
      .features = static_cast<uint8_t>(kind == Kind::Ahead ? kAhead | (body->features & kBehind) : kBehind),
      .max_length = 0,
      .parts = {&body, 1},
  });
}

Expr* Exprs::scope(Expr* body) {
  if (!(body->features & kAssertion)) return body;
  return intern({
      .kind = Kind::Scope,
      .nullable = body->nullable,
      .features = static_cast<uint8_t>(body->features & kExit),
      .min_length = body->min_length,
      .max_length = body->max_length,
      .parts = {&body, 1},
  });
}

// What the rest of the text must match for the expression to match no characters here.
Expr* Exprs::guard(Expr* expr) {
  if (!(expr->features & kAhead)) return expr->nullable ? anything_ : nothing_;
  work_.spend(1);
  std::vector<Expr*> guards;
  switch (expr->kind) {
    case Kind::Concat:
      for (; expr->kind == Kind::Concat; expr = expr->tail()) {
        guards.push_back(guard(expr->head()));
        if (guards.back() == nothing_) return nothing_;
      }
      guards.push_back(guard(expr));
      return intersect(guards);
    case Kind::Alt:
      for (Expr* part : expr->parts) guards.push_back(guard(part));
      return alt(guards);
    case Kind::Repeat:
      return expr->least() ? guard(expr->body()) : anything_;
    default:
      return expr->body();
  }
}

// The edges of `expr` followed by `rest` on which `expr` itself takes the character.
EdgeList Exprs::consume(Expr* expr, Expr* rest) {
  if (!(expr->features & kAhead)) return followed_by(edges(expr), rest);
  work_.spend(1);
  EdgeList result;
  auto add = [&](Expr* passed, Expr* part, Expr* then) {
    if (passed == nothing_) return;
    EdgeList more = intersected(edges(passed), consume(part, then));
    result.insert(result.end(), more.begin(), more.end());
  };
  if (expr->kind == Kind::Concat) {
    Expr* passed = anything_;
    for (; expr->kind == Kind::Concat && passed != nothing_; expr = expr->tail()) {
      add(passed, expr->head(), concat(expr->tail(), rest));
      passed = intersect(passed, guard(expr->head()));
    }
    add(passed, expr, rest);
  } else if (expr->kind == Kind::Alt) {
    for (Expr* part : expr->parts) add(anything_, part, rest);
  } else if (expr->kind == Kind::Repeat) {
    Expr* body = expr->body();
    add(anything_, body, concat(repeat(body, less_one(expr->least()), less_one(expr->most())), rest));
    // Rounds that match nothing here can make up the least count.
    if (expr->least() > 1) add(guard(body), body, concat(repeat(body, 0, less_one(expr->most())), rest));
  }
  return united(std::move(result));
}

EdgeList Exprs::scope_edges(Expr* expr) {
  std::vector<Expr*> trackers, pending{expr};
  std::unordered_set<Expr*> seen;
  while (!pending.empty()) {
    Expr* part = pending.back();
    pending.pop_back();
    if (!(part->features & kBehind) || !seen.insert(part).second) continue;
    work_.spend(Work::kNewObject);
    if (part->kind == Kind::Behind) trackers.push_back(part->body());
    pending.insert(pending.end(), part->parts.begin(), part->parts.end());
  }

  // Cut the edges wherever a tracker's edges begin or end.
  std::vector<char32_t> cuts;
  trackers.push_back(expr);
  for (Expr* tracker : trackers) {
    work_.spend(edges(tracker).size());
    for (const Edge& edge : edges(tracker)) cuts.insert(cuts.end(), {edge.first, edge.last + 1});
  }
  sort_unique(cuts);
  work_.spend(cuts.size() * trackers.size());

  EdgeList result;
  std::map<std::vector<Expr*>, Expr*> moved_by_targets;
  std::vector<Expr*> targets(trackers.size());
  for (size_t at = 0; at + 1 < cuts.size(); ++at) {
    std::ranges::transform(trackers, targets.begin(),
                           [&](Expr* from) { return target_of(from->edges, cuts[at]); });
    if (!targets.back()) continue;
    Expr*& moved = moved_by_targets[targets];
    if (!moved) {
      auto move_tracker = [&](Expr* part) -> Expr* {
        if (part->kind != Kind::Behind) return nullptr;
        Expr* target = target_of(edges(part->body()), cuts[at]);
        return target ? behind(target) : nothing_;
      };
      Rewritten done;
      moved = scope(rewrite(targets.back(), kBehind, move_tracker, done));
    }
    if (moved != nothing_) append(result, {cuts[at], cuts[at + 1] - 1, moved});
  }
  return result;
}

}  // namespace constrained
