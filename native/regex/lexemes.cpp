// Expressions that see past their own end, for the lexer layer.
//
// An *open* expression ends in the marker `Exit`, and its lookaheads read on beyond it. Where the marker is
// reached, what they still ask of the rest of the text is a *guard*. After `12`, the open form of
// `[0-9]+(?![0-9])` has the guard "no digit comes next".
//
// Which guard is left may depend on the text. So a lexeme is split into one ordinary expression for each
// guard, a `Leaving`, which the DFA runs like any other.
#include <unordered_set>

#include "regex/expr.hpp"

namespace constrained {
namespace {

struct GuardKey {
  Expr* open;
};
struct GuardsKey {
  Expr* open;
};

}  // namespace

Expr* Exprs::open(Expr* pattern, std::optional<char32_t> before) {
  Expr* marked = concat(pattern, intern({.kind = Kind::Exit, .features = kExit}));
  if (!before || !(marked->features & kBehind)) return scope(marked);
  Expr* after = target_of(edges(scope(concat(any_char_, marked))), *before);
  return after ? after : nothing_;
}

Expr* Exprs::contest(Expr* own, Expr* rivals) {
  if (own == nothing_ || rivals == nothing_) return own;
  std::array parts{own, rivals};
  return intern({.kind = Kind::Contest, .parts = parts});
}

EdgeList Exprs::contest_edges(Expr* own, Expr* rivals) {
  const Edges theirs = edges(rivals);
  work_.spend(edges(own).size() + theirs.size());
  EdgeList result;
  std::array<Expr*, 2> pair = {};
  Expr* both = nullptr;
  auto other = theirs.begin();
  for (auto [first, last, target] : edges(own)) {
    for (char32_t until; first <= last; first = until + 1) {
      while (other != theirs.end() && other->last < first) ++other;
      const bool overlaps = other != theirs.end() && other->first <= first;
      until =
          other == theirs.end() ? last : std::min<char32_t>(last, overlaps ? other->last : other->first - 1);
      if (std::array now{target, overlaps ? other->target : nothing_}; now != pair)
        pair = now, both = contest(now[0], now[1]);
      append(result, {first, until, both});
    }
  }
  return result;
}

Expr* Exprs::leaving(Expr* open, Expr* guard) {
  std::array parts{open, guard};
  return intern({.kind = Kind::Leaving, .nullable = guard_at_exit(open) == guard, .parts = parts});
}

// What the rest of the text must match for the marker to be reached here.
Expr* Exprs::residue(Expr* open) {
  if (!(open->features & kExit)) return open;  // What is left of a lookahead that has been passed.
  work_.spend(1);
  std::vector<Expr*> parts;
  switch (open->kind) {
    case Kind::Exit:
      return anything_;
    case Kind::Scope:
      return scope(residue(open->body()));
    case Kind::Concat:
      for (; open->kind == Kind::Concat; open = open->tail()) {
        if (parts.emplace_back(guard(open->head())) == nothing_) return nothing_;
      }
      parts.push_back(residue(open));
      return intersect(parts);
    default:
      for (Expr* part : open->parts) parts.push_back(residue(part));
      return open->kind == Kind::Alt ? alt(parts) : intersect(parts);
  }
}

// The texts that begin with a match of at least one more character.
Expr* Exprs::longer_matches(Expr* open) {
  auto unmark = [&](Expr* part) { return part->kind == Kind::Exit ? anything_ : nullptr; };
  Rewritten done;
  return table(mapped(edges(open), [&](Expr* target) { return rewrite(target, kExit, unmark, done); }));
}

Expr* Exprs::guard_at_exit(Expr* open) {
  return heaps_.of(open->is_local).table<Memo<GuardKey, Expr*>>().get({open}, [&] {
    if (open->kind != Kind::Contest) return normal_guard(residue(open));
    Expr* own = guard_at_exit(open->parts[0]);
    return own == nothing_ ? own : normal_guard(intersect(own, complement(longer_matches(open->parts[1]))));
  });
}

// Nearly all guards look at one character. Of those, equal ones become one pointer.
Expr* Exprs::normal_guard(Expr* guard) {
  if (guard == anything_ || guard == nothing_) return guard;
  auto allows_all = [&](Expr* expr) { return expr->nullable && !alive(complement(expr)); };
  if (allows_all(guard)) return anything_;
  Expr* some =
      table(mapped(live_edges(guard), [&](Expr* rest) { return allows_all(rest) ? anything_ : rest; }));
  return guard->nullable ? alt(empty_, some) : some;
}

std::span<Expr* const> Exprs::guards_of(Expr* open) {
  Heap& heap = heaps_.of(open->is_local);
  return heap.table<Memo<GuardsKey, std::span<Expr* const>>>().get({open}, [&] {
    std::vector<Expr*> states{open}, guards;
    std::unordered_set<Expr*> seen{open};
    for (size_t at = 0; at < states.size(); ++at) {
      Expr *guard = guard_at_exit(states[at]), *latest = nullptr;
      if (guard != nothing_ && std::ranges::find(guards, guard) == guards.end()) guards.push_back(guard);
      work_.spend(Work::kNewObject + guards.size() + edges(states[at]).size() / 4);
      for (const Edge& edge : edges(states[at])) {
        if (edge.target != latest && seen.insert(latest = edge.target).second) states.push_back(latest);
      }
    }
    return heap.pool.copy(guards);
  });
}

}  // namespace constrained
