// Smart constructors. Each one simplifies, so that an expression has only finitely many derivatives and
// equal states are one pointer, and computes the result's nullability and length bounds from its parts.
#include "regex/expr.hpp"

namespace constrained {
namespace {

constexpr uint16_t kMaxDepth = 1500;  // Derivatives recurse this deep.

// The parts in one order, without repeats, and with those of the same kind opened up.
std::vector<Expr*> flattened(Kind kind, std::span<Expr* const> parts, const Expr* neutral, Work& work) {
  std::vector<Expr*> flat;
  flat.reserve(parts.size());
  for (Expr* part : parts) {
    if (part->kind == kind) {
      work.spend(part->parts.size());
      flat.insert(flat.end(), part->parts.begin(), part->parts.end());
    } else if (part != neutral) {
      flat.push_back(part);
    }
  }
  std::ranges::sort(flat, {}, &Expr::id);
  flat.erase(std::unique(flat.begin(), flat.end()), flat.end());
  return flat;
}

bool is_alive(const Expr* expr) { return expr->liveness == Liveness::Alive; }
bool always_nullable(const Expr* expr) { return expr->nullable && !(expr->features & kAssertion); }
Liveness alive_if(bool certain) { return certain ? Liveness::Alive : Liveness::Unknown; }

}  // namespace

Exprs::Exprs(Heaps& heaps, Work& work) : heaps_(heaps), work_(work) {
  nothing_ = intern({.kind = Kind::Table, .has_edges = true, .liveness = Liveness::Dead, .max_length = 0});
  empty_ = intern({.kind = Kind::Empty, .nullable = true, .max_length = 0, .finish_within = 0});
  any_char_ =
      table(std::array{Edge{0, kFirstSurrogate - 1, empty_}, Edge{kLastSurrogate + 1, kLastChar, empty_}});
  anything_ = repeat(any_char_, 0, kUnbounded);
}

Expr* Exprs::intern(const Expr& draft) {
  Hash hash = Hash().add(static_cast<uint64_t>(draft.kind));
  hash.add_all(draft.parts).add_all(draft.numbers).add_all(draft.edges);
  work_.spend(1 + draft.parts.size() + draft.edges.size());
  auto equal = [&](const Expr& known) {
    return known.kind == draft.kind && std::ranges::equal(known.parts, draft.parts) &&
           std::ranges::equal(known.numbers, draft.numbers) &&
           (!draft.has_given_edges() ||
            (known.nullable == draft.nullable && known.features == draft.features &&
             std::ranges::equal(known.edges, draft.edges)));
  };
  bool is_local = draft.is_local;
  for (const Expr* part : draft.parts) is_local |= part->is_local;
  for (const Edge& edge : draft.edges) is_local |= edge.target->is_local;
  Heap& heap = heaps_.of(is_local);
  auto& table = heap.table<InternTable<Expr>>();
  return table.intern(hash, equal, [&] {
    work_.spend(Work::kNewObject + draft.edges.size());
    Expr expr = draft;
    for (const Expr* part : draft.parts) expr.depth = std::max<uint16_t>(expr.depth, part->depth + 1);
    if (draft.kind == Kind::Concat)
      expr.depth = std::max<uint16_t>(draft.head()->depth + 1, draft.tail()->depth);
    if (expr.depth > kMaxDepth) throw LimitExceeded("a regular expression is nested too deeply", "nesting");
    if (expr.nullable) expr.liveness = Liveness::Alive;
    if (expr.features & kAssertion) expr.liveness = Liveness::Unknown;  // It depends on the surroundings.
    expr.is_local = is_local;
    expr.id = static_cast<uint32_t>(2 * table.size() + is_local);
    expr.parts = heap.pool.copy(draft.parts);
    expr.numbers = heap.pool.copy(draft.numbers);
    expr.edges = heap.pool.copy(draft.edges);
    return heap.pool.make<Expr>(expr);
  });
}

Expr* Exprs::copy(const Expr& original, std::vector<Expr*> parts, Edges edges) {
  if (original.kind == Kind::Alt || original.kind == Kind::And) std::ranges::sort(parts, {}, &Expr::id);
  Expr draft = original;
  draft.parts = parts;
  draft.edges = edges;
  draft.has_edges = original.has_given_edges();
  draft.dfa_state = nullptr;
  if (original.kind == Kind::Substring || original.kind == Kind::OneOf)
    keep(Occurrences::of(&original).source().shared_from_this());
  return intern(draft);
}

Expr* Exprs::table(Edges edges) {
  if (edges.empty()) return nothing_;
  Expr draft{.kind = Kind::Table, .has_edges = true, .min_length = 1, .edges = edges};
  if (std::ranges::all_of(edges, [&](const Edge& edge) { return edge.target == empty_; })) {
    draft.liveness = Liveness::Alive;
    draft.max_length = draft.finish_within = 1;
  }
  return intern(draft);
}

Expr* Exprs::character(char32_t character) {
  if (is_surrogate(character)) return nothing_;
  if (character < ascii_.size() && ascii_[character]) return ascii_[character];
  Expr* expr = table(std::array{Edge{character, character, empty_}});
  if (character < ascii_.size()) ascii_[character] = expr;
  return expr;
}

Expr* Exprs::text(std::u32string_view text) {
  Expr* expr = empty_;
  for (size_t at = text.size(); at--;) expr = concat(character(text[at]), expr);
  return expr;
}

Expr* Exprs::concat(Expr* head, Expr* tail) {
  if (head == nothing_ || tail == nothing_) return nothing_;
  if (head == empty_ || (tail == anything_ && always_nullable(head))) return tail;
  if (tail == empty_ || (head == anything_ && always_nullable(tail))) return head;
  std::array parts{head, tail};
  return intern({
      .kind = Kind::Concat,
      .nullable = head->nullable && tail->nullable,
      .liveness = alive_if(is_alive(head) && is_alive(tail)),
      .features = static_cast<uint8_t>(head->features | tail->features),
      .min_length = sum(head->min_length, tail->min_length),
      .max_length = sum(head->max_length, tail->max_length),
      .finish_within = std::max(sum(head->finish_within, tail->min_length), tail->finish_within),
      .parts = parts,
  });
}

Expr* Exprs::alt(std::span<Expr* const> parts) {
  if (parts.size() == 1) return parts[0];
  std::vector<Expr*> flat = flattened(Kind::Alt, parts, nothing_, work_);
  if (flat.size() < 2) return flat.empty() ? nothing_ : flat[0];
  Expr draft{.kind = Kind::Alt, .min_length = kUnbounded, .max_length = 0, .finish_within = 0, .parts = flat};
  for (const Expr* part : flat) {
    if (part == anything_) return anything_;
    if (is_alive(part)) draft.liveness = Liveness::Alive;
    draft.nullable |= part->nullable;
    draft.features |= part->features;
    draft.min_length = std::min(draft.min_length, part->min_length);
    draft.max_length = std::max(draft.max_length, part->max_length);
    draft.finish_within = std::max(draft.finish_within, part->finish_within);
  }
  return intern(draft);
}

Expr* Exprs::repeat(Expr* body, uint32_t least, uint32_t most) {
  if (least > most) return nothing_;
  if (most == 0 || body == empty_) return empty_;
  if (body == nothing_) return least ? nothing_ : empty_;
  if (always_nullable(body)) least = 0;
  if (most == 1 && (least == 1 || always_nullable(body))) return body;
  if (body->kind == Kind::Repeat && body->least() <= 1 && body->most() == kUnbounded) {
    return repeat(body->body(), body->least() * least, kUnbounded);  // (x+){2,5} is x{2,}
  }
  std::array<uint64_t, 2> counts{least, most};
  bool large = least > kSmallCount || (most > kSmallCount && most != kUnbounded);
  return intern({
      .kind = Kind::Repeat,
      .nullable = least == 0 || body->nullable,
      .liveness = alive_if(is_alive(body)),
      .features = static_cast<uint8_t>(body->features | (large ? kLargeCount : 0)),
      .is_local = (most == kUnbounded ? least : most) > kLargestSharedCount,
      .min_length = product(body->min_length, least),
      .max_length = product(body->max_length, most),
      .finish_within = sum(body->finish_within, product(body->min_length, less_one(least))),
      .parts = {&body, 1},
      .numbers = counts,
  });
}

Expr* Exprs::intersect(std::span<Expr* const> parts) {
  std::vector<Expr*> flat = flattened(Kind::And, parts, anything_, work_);
  if (flat.size() < 2) return flat.empty() ? anything_ : flat[0];

  // All the bounds on length become one, which keeps only what the other parts don't already ensure.
  uint32_t least = 0, most = kUnbounded;
  Expr draft{.kind = Kind::And, .nullable = true};
  for (const Expr* part : flat) {
    if (part == nothing_) return nothing_;
    if (part->kind == Kind::Not && std::ranges::binary_search(flat, part->body()->id, {}, &Expr::id))
      return nothing_;
    draft.nullable &= part->nullable;
    if (is_length_bound(part)) {
      least = std::max(least, part->least());
      most = std::min(most, part->most());
    } else {
      draft.features |= part->features & ~kAhead;
      draft.min_length = std::max(draft.min_length, part->min_length);
      draft.max_length = std::min(draft.max_length, part->max_length);
    }
  }
  std::erase_if(flat, [&](const Expr* part) { return is_length_bound(part); });
  Expr* bound =
      repeat(any_char_, least > draft.min_length ? least : 0, most < draft.max_length ? most : kUnbounded);
  draft.min_length = std::max(draft.min_length, least);
  draft.max_length = std::min(draft.max_length, most);
  if (draft.min_length > draft.max_length) return nothing_;
  if (draft.max_length == 0 && !(draft.features & (kBehind | kExit)))
    return draft.nullable ? empty_ : nothing_;
  if (bound != anything_) flat.push_back(bound);
  flat = flattened(Kind::And, flat, anything_, work_);
  if (flat.size() < 2) return flat.empty() ? anything_ : flat[0];
  draft.features |= bound->features;
  draft.parts = flat;
  return intern(draft);
}

Expr* Exprs::complement(Expr* body) {
  if (body == nothing_) return anything_;
  if (body == anything_) return nothing_;
  if (body->kind == Kind::Not) return body->body();
  bool looks_behind = body->features & kBehind, finite = body->max_length != kUnbounded;
  return intern({
      .kind = Kind::Not,
      .nullable = !body->nullable,
      .liveness = alive_if(finite),
      .features = static_cast<uint8_t>(
          looks_behind ? kBehind : (finite || body->features & kJsonSyntax ? kExclusion : 0)),
      .min_length = body->nullable && !looks_behind,
      .finish_within = stays_matched(body) ? 0 : kUnbounded,  // Then every live state is an end.
      .parts = {&body, 1},
  });
}

// Whether a text that matches still does with anything after it.
bool Exprs::stays_matched(const Expr* expr) {
  if (expr->features & kAssertion) return false;
  for (; expr->kind == Kind::Concat; expr = expr->tail()) work_.spend(1);
  if (expr->kind != Kind::Alt) return expr == anything_;
  return std::ranges::all_of(expr->parts, [&](const Expr* part) { return stays_matched(part); });
}

Expr* Exprs::shortest(Expr* body) {
  body = scope(body);
  if (body->nullable) return empty_;
  if (body == nothing_) return nothing_;
  return intern({
      .kind = Kind::Shortest,
      .liveness = body->liveness,
      .features = static_cast<uint8_t>(body->features & kLargeCount),
      .min_length = body->min_length,
      .max_length = body->max_length,
      .parts = {&body, 1},
  });
}

}  // namespace constrained
