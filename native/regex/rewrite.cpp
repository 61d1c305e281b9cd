// Rewrites a state to a simpler one whose token masks it can reuse.
#include "regex/expr.hpp"

namespace constrained {

Expr* Exprs::with_parts(Expr* expr, std::span<Expr* const> parts) {
  switch (expr->kind) {
    case Kind::Alt:
      return alt(parts);
    case Kind::Repeat:
      return repeat(parts[0], expr->least(), expr->most());
    case Kind::And:
      return intersect(parts);
    case Kind::Not:
      return complement(parts[0]);
    case Kind::Shortest:
      return shortest(parts[0]);
    case Kind::Ahead:
      return ahead(parts[0]);
    case Kind::Scope:
      return scope(parts[0]);
    case Kind::JsonBody:
    case Kind::JsonEscape:
      return json(expr->kind, parts[0]);
    default:
      return expr;  // The other kinds pass on no feature of their parts.
  }
}

Expr* Exprs::clamped(Expr* expr, uint32_t reach) {
  auto clamp = [&](Expr* part) -> Expr* {
    if (part->kind == Kind::Repeat && part->most() > reach) {
      return repeat(clamped(part->body(), reach), std::min(part->least(), reach + 1), kUnbounded);
    }
    if (part->kind != Kind::And) return nullptr;
    // A maximum length rejects no token while it leaves room for a token and then for the shortest ending.
    if (part->parts.size() != 2) return part;
    Expr *bound = part->parts[0], *pattern = part->parts[1];
    if (!is_length_bound(bound)) std::swap(bound, pattern);
    bool roomy =
        is_length_bound(bound) && !bound->least() && bound->most() > sum(reach, pattern->finish_within);
    return roomy ? clamped(pattern, reach) : part;
  };
  Rewritten done;
  return rewrite(expr, kLargeCount, clamp, done);
}

Expr* Exprs::without_exclusions(Expr* expr) {
  auto drop = [&](Expr* part) { return part->kind == Kind::Not ? anything_ : nullptr; };
  Rewritten done;
  return rewrite(expr, kExclusion, drop, done);
}

bool Exprs::excludes_few_texts(const Expr* expr) {
  if (expr->kind == Kind::JsonBody) expr = expr->body();
  auto is_direct = [](const Expr* part) { return part->kind == Kind::Not || !(part->features & kExclusion); };
  return expr->kind == Kind::And ? std::ranges::all_of(expr->parts, is_direct) : is_direct(expr);
}

}  // namespace constrained
