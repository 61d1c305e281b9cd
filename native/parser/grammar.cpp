#include "parser/grammar.hpp"

#include <functional>

namespace constrained {
namespace {

bool is_usable_arc(const Arc& arc) { return (!arc.head || arc.head->productive) && arc.tail->productive; }

void for_each_part(const Node* node, auto visit) {
  for (const Arc& arc : node->arcs) {
    if (arc.head) visit(arc.head);
    visit(arc.tail);
  }
  if (node->kind == Node::kRepeat) visit(node->body);
  if (node->kind != Node::kMembers) return;
  auto visit_members = [&](const auto& members) {
    for (const auto& member : members) {
      visit(member.key);
      for (const auto& option : member.options) visit(option.body);
    }
  };
  visit_members(node->progress->spec->slots);
  visit_members(node->progress->spec->extras);
}

}  // namespace

Node* Grammar::declare() {
  arena_.work.spend(Work::kNewObject);
  return declared_.emplace_back(pool_.make<Node>(Node::kRule, false));
}

void Grammar::define_rule(Node* node, std::span<const Arc> arcs) {
  node->arcs = pool_.copy(arcs);
  node->expanded = true;
}

void Grammar::define_repeat(Node* node, Node* body, uint32_t least, uint32_t most) {
  *node = {.kind = Node::kRepeat, .productive = false, .body = body, .least = least, .most = most};
}

void Grammar::define_edge(Node* node, Node::Kind kind, Node* body, const Gap* gap) {
  node->kind = kind;
  node->body = body;
  node->lexical.gap = gap;
  (kind == Node::kLexed ? regions_ : embedded_).push_back(node);
}

Node* Grammar::terminal(Expr* expr) {
  if (expr == arena_.exprs.empty()) return end_;
  return terminals_.get(expr, [&] {
    bool alive = arena_.exprs.alive(expr);
    return pool_.make<Node>(Node{
        .kind = Node::kTerminal, .productive = alive, .dfa_state = alive ? arena_.dfa.of(expr) : nullptr});
  });
}

Node* Grammar::special_token(TokenId token) {
  return special_tokens_.get(token, [&] {
    return pool_.make<Node>(Node{.kind = Node::kTerminal, .dfa_state = arena_.dfa.special(token)});
  });
}

Node* Grammar::rest_of_repeat(Node* body, uint32_t least, uint32_t most) {
  return repeats_.get({body, least, most}, [&] {
    return pool_.make<Node>(Node{.kind = Node::kRepeat, .body = body, .least = least, .most = most});
  });
}

bool Grammar::is_productive(Node* node) {
  if (node->is_leaf()) return node->kind != Node::kLexed;  // Crossings decide on these.
  if (node->kind == Node::kMembers) return members_.is_productive(node);
  if (node->kind == Node::kRepeat)
    return node->least <= node->most && (!node->least || node->body->productive);
  arena_.work.spend(node->arcs.size());
  return std::ranges::any_of(node->arcs, is_usable_arc);
}

// A least fixed point with a worklist. Parts are mostly declared after their parents, so in reverse order
// most nodes are found productive at the first look.
void Grammar::mark_productive() {
  std::unordered_multimap<Node*, Node*> waiting_for;
  std::vector<Node*> pending;
  for (Node* node : declared_ | std::views::reverse) {
    pending.push_back(node);
    while (!pending.empty()) {
      Node* candidate = pending.back();
      pending.pop_back();
      if (candidate->productive || !is_productive(candidate)) continue;
      candidate->productive = true;
      auto [first, last] = waiting_for.equal_range(candidate);
      for (; first != last; ++first) pending.push_back(first->second);
    }
    if (node->productive) continue;
    for_each_part(node, [&](Node* part) {
      if (!part->productive) waiting_for.emplace(part, node);
    });
  }
}

// Says whether it found any. A region can be embedded in another, whose crossings then start afresh.
bool Grammar::mark_productive_regions() {
  if (!crossings_ || !embedded_.empty()) crossings_.emplace(arena_.work, *this, pool_);
  bool found = false;
  for (Node* region : regions_) {
    if (region->productive || !region->body->productive) continue;
    const LexerState* start = lexer().start(region->lexical.gap);
    if ((embedded_.empty() && separators_->is_safe(start)) || crossings_->of(region->body, start))
      found = region->productive = true;
  }
  return found;
}

void Grammar::prune() {
  mark_productive();
  if (has_lexer()) separators_.emplace(arena_.work, *this);
  while (has_lexer() && mark_productive_regions()) mark_productive();
  for (Node* node : declared_) {
    if (node->kind == Node::kMembers) members_.is_productive(node);  // Recounts its usable slots.
    auto dropped = std::ranges::remove_if(node->arcs, std::not_fn(is_usable_arc));
    node->arcs = node->arcs.first(node->arcs.size() - dropped.size());
  }
}

void Grammar::expand(Node* node) {
  arena_.work.spend(Work::kNewObject);
  std::vector<Arc> arcs;
  if (node->kind == Node::kMembers) {
    arcs = members_.arcs(node);
  } else {
    if (!node->least) arcs.push_back({nullptr, end_});
    if (node->most && node->body->productive) {
      Node* rest = node->most == 1 ? end_ : node;
      if (node->most > 1 && (node->least || node->most != kUnbounded)) {
        uint32_t least = node->least - (node->least > 0), most = node->most - (node->most != kUnbounded);
        rest = rest_of_repeat(node->body, least, most);
      }
      arcs.push_back({node->body, rest});
    }
  }
  assert(!arcs.empty() && std::ranges::all_of(arcs, is_usable_arc));
  define_rule(node, arcs);
}

}  // namespace constrained
