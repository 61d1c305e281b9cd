// Derivatives by all characters at once: an expression's edges follow from those of its parts.
#include "regex/expr.hpp"

namespace constrained {

void append(EdgeList& edges, Edge edge) {
  if (!edges.empty() && edges.back().last + 1 == edge.first && edges.back().target == edge.target) {
    edges.back().last = edge.last;
  } else {
    edges.push_back(edge);
  }
}

EdgeList window(Edges edges, char32_t first, char32_t last) {
  EdgeList inside;
  auto edge = std::ranges::lower_bound(edges, first, {}, &Edge::last);
  for (; edge != edges.end() && edge->first <= last; ++edge) {
    inside.push_back(
        {std::max(edge->first, first) - first, std::min(edge->last, last) - first, edge->target});
  }
  return inside;
}

Expr* target_of(Edges edges, char32_t character) {
  auto edge = std::ranges::lower_bound(edges, character, {}, &Edge::last);
  return edge != edges.end() && edge->first <= character ? edge->target : nullptr;
}

Edges Exprs::edges(Expr* expr) {
  if (!expr->has_edges) {
    EdgeList derived = derive(expr);
    work_.spend(1 + derived.size());
    assert(expr->is_local || std::ranges::none_of(derived, [](Edge edge) { return edge.target->is_local; }));
    expr->edges = heaps_.of(expr->is_local).pool.copy(derived);
    expr->has_edges = true;
  }
  return expr->edges;
}

EdgeList Exprs::live_edges(Expr* expr) {
  return mapped(edges(expr), [&](Expr* target) { return alive(target) ? target : nothing_; });
}

EdgeList Exprs::derive(Expr* expr) {
  if (expr->features & kAhead) return consume(expr, empty_);
  EdgeList result;
  auto add = [&](Edges more) {
    work_.spend(more.size());
    result.insert(result.end(), more.begin(), more.end());
  };
  switch (expr->kind) {
    case Kind::Concat:
      if (!expr->head()->nullable) return followed_by(edges(expr->head()), expr->tail());
      for (; expr->kind == Kind::Concat && !expr->has_edges; expr = expr->tail()) {
        add(followed_by(edges(expr->head()), expr->tail()));
        if (!expr->head()->nullable) return united(std::move(result));
      }
      add(edges(expr));
      return united(std::move(result));
    case Kind::Alt:
      for (Expr* part : expr->parts) add(edges(part));
      return united(std::move(result));
    case Kind::Repeat: {
      uint32_t least = expr->body()->nullable ? 0 : less_one(expr->least());
      return followed_by(edges(expr->body()), repeat(expr->body(), least, less_one(expr->most())));
    }
    case Kind::And:
      add(edges(expr->parts[0]));
      for (Expr* part : expr->parts.subspan(1)) result = intersected(result, edges(part));
      return result;
    case Kind::Not:
      return complemented(edges(expr->body()));
    case Kind::Shortest:
      return mapped(edges(expr->body()), [&](Expr* target) { return shortest(target); });
    case Kind::Scope:
      return scope_edges(expr->body());
    case Kind::JsonBody:
      return json_body_edges(expr->body());
    case Kind::JsonEscape:
      return json_escape_edges(expr->body());
    case Kind::JsonHex:
      return json_hex_edges(expr);
    case Kind::Multiple:
      return multiple_edges(expr);
    case Kind::Substring:
    case Kind::OneOf:
      return occurrence_edges(Occurrences::of(expr));
    case Kind::JsonText:
      return json_text_edges(expr);
    case Kind::Contest:
      return contest_edges(expr->parts[0], expr->parts[1]);
    case Kind::Leaving:
      return mapped(edges(expr->body()), [&](Expr* target) { return leaving(target, expr->parts[1]); });
    case Kind::Exit:
    case Kind::Trie:
    case Kind::Empty:
    case Kind::Table:
    case Kind::Ahead:
    case Kind::Behind:
      break;
  }
  return result;
}

EdgeList Exprs::followed_by(Edges edges, Expr* tail) {
  return mapped(edges, [&](Expr* target) { return concat(target, tail); });
}

// Sweeps along the characters, keeping the edges that cover the current one.
EdgeList Exprs::united(EdgeList overlapping) {
  work_.spend(overlapping.size());
  std::ranges::sort(overlapping, {}, &Edge::first);
  EdgeList result, open;
  std::vector<Expr*> targets;
  char32_t at = 0;
  for (auto next = overlapping.begin(); next != overlapping.end() || !open.empty();) {
    if (open.empty()) at = next->first;
    while (next != overlapping.end() && next->first == at) open.push_back(*next++);
    char32_t last = next == overlapping.end() ? kLastChar : next->first - 1;
    targets.clear();
    for (const Edge& edge : open) {
      last = std::min(last, edge.last);
      targets.push_back(edge.target);
    }
    work_.spend(open.size());
    append(result, {at, last, alt(targets)});
    std::erase_if(open, [&](const Edge& edge) { return edge.last == last; });
    at = last + 1;
  }
  return result;
}

EdgeList Exprs::intersected(Edges one, Edges other) {
  EdgeList result;
  work_.spend(one.size() + other.size());
  std::array<Expr*, 2> pair = {};
  Expr* both = nullptr;
  for (auto a = one.begin(), b = other.begin(); a != one.end() && b != other.end();) {
    char32_t first = std::max(a->first, b->first), last = std::min(a->last, b->last);
    if (first <= last) {
      if (pair != std::array{a->target, b->target}) both = intersect(pair = {a->target, b->target});
      if (both != nothing_) append(result, {first, last, both});
    }
    a->last == last ? ++a : ++b;
  }
  return result;
}

EdgeList Exprs::complemented(Edges edges) {
  EdgeList result;
  auto edge = edges.begin();
  for (const Edge& scalars : any_char_->edges) {
    char32_t at = scalars.first;
    for (; edge != edges.end() && edge->first <= scalars.last; at = edge++->last + 1) {
      if (at < edge->first) append(result, {at, edge->first - 1, anything_});
      if (edge->target != anything_) append(result, {edge->first, edge->last, complement(edge->target)});
    }
    if (at <= scalars.last) append(result, {at, scalars.last, anything_});
  }
  return result;
}

}  // namespace constrained
