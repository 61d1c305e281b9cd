#include "parser/crossings.hpp"

#include "parser/grammar.hpp"

namespace constrained {

const Crossing* Crossings::of(Node* node, const LexerState* from) {
  const Entry& wanted = entry(node, from);
  for (; !pending_.empty(); pending_.pop_front()) {
    auto [source, crossing] = pending_.front();
    work_.spend(crossing ? 1 : Work::kNewObject / 4);
    if (!crossing) expand(*source);
    for (const Waiter* waiter = crossing ? source->waiters : nullptr; waiter; waiter = waiter->next)
      resume(*waiter, *crossing);
  }
  return wanted.crossings;
}

Crossings::Entry& Crossings::entry(Node* node, const LexerState* from) {
  if (Entry* known = entries_.find({node, from})) return *known;
  Entry& fresh = entries_.put({node, from}, {node, from});
  pending_.emplace_back(&fresh, nullptr);
  return fresh;
}

void Crossings::expand(Entry& parent) {
  const auto [node, from] = Key{parent.node, parent.from};
  LexerLayer& lexer = grammar_.lexer();
  switch (node->kind) {
    case Node::kEnd:
      return add(parent, from, {});
    case Node::kLexeme:
      for (auto [terminal, to] : lexer.variants(node, from)) add(parent, to, through(terminal));
      break;
    case Node::kLeave:
      if (from->guard->nullable) add(parent, lexer.outside(), {});
      break;
    case Node::kEmbedded:
      if (from->guard->nullable && node->body->productive)
        add(parent, lexer.start(node->lexical.gap), through(node->body));
      break;
    default: {
      if (!node->productive) return;
      // From a safe state any arc can be crossed, so a plan needs only the lightest. Without this, Python's
      // table would hold every statement in every column.
      auto weight_of = [&](Arc arc) { return plus(arc.head ? weigh_(arc.head) : 0, weigh_(arc.tail)); };
      Weight lightest = kNever;
      if (weigh_ && from != lexer.outside() && grammar_.separators().is_safe(from)) {
        for (Arc arc : grammar_.arcs(node)) lightest = std::min(lightest, weight_of(arc));
      }
      for (auto [head, tail] : grammar_.arcs(node)) {
        if (lightest != kNever && weight_of({head, tail}) > lightest) continue;
        const bool has_head = head && head != grammar_.end();
        wait(entry(has_head ? head : tail, from),
             {&parent, has_head && tail != grammar_.end() ? tail : nullptr, {}});
      }
      return;
    }
  }
  for (Node* ignored : from->gap->ignored) {
    for (auto [terminal, to] : lexer.variants(ignored, from)) {
      if (to != from) wait(entry(node, to), {&parent, nullptr, through(terminal)});
    }
  }
}

void Crossings::wait(Entry& awaited, Waiter waiter) {
  waiter.next = awaited.waiters;
  awaited.waiters = pool_.make<Waiter>(waiter);
  for (const Crossing* crossing = awaited.crossings; crossing; crossing = crossing->next)
    resume(waiter, *crossing);
}

void Crossings::resume(const Waiter& waiter, const Crossing& crossing) {
  work_.spend(1);
  Crossing::Way way = waiter.so_far;
  way.weight = plus(way.weight, crossing.way.weight);
  (waiter.tail ? way.head : way.tail) = &crossing;
  if (!waiter.tail) return add(*waiter.parent, crossing.to, way);
  wait(entry(waiter.tail, crossing.to), {waiter.parent, nullptr, way});
}

// A way is only replaced by a lighter one, so none leads back to itself.
void Crossings::add(Entry& parent, const LexerState* to, const Crossing::Way& way) {
  Crossing* crossing = parent.crossings;
  while (crossing && crossing->to != to) crossing = crossing->next;
  if (crossing && crossing->way.weight <= way.weight) return;
  if (!crossing) crossing = parent.crossings = pool_.make<Crossing>(to, parent.crossings, way);
  crossing->way = way;
  pending_.emplace_back(&parent, crossing);
}

}  // namespace constrained
