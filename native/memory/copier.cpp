#include "memory/copier.hpp"

namespace constrained {
namespace {

// Copies an acyclic graph, children first. Chains can be too long for recursion.
template <class T>
T* copy_graph(T* root, std::unordered_map<T*, T*>& copies, auto for_each_child, auto make_copy) {
  for (std::vector<T*> pending{root}; !pending.empty();) {
    T* original = pending.back();
    size_t waiting = pending.size();
    if (!copies.contains(original)) {
      for_each_child(original, [&](T* child) {
        if (!copies.contains(child)) pending.push_back(child);
      });
      if (pending.size() > waiting) continue;
      T* made = make_copy(original);
      copies.emplace(original, made);
    }
    pending.pop_back();
  }
  return copies.at(root);
}

}  // namespace

Copier::Copier(Parser& from, Parser& to)
    : to_(to), grammar_(to.grammar()), keeps_arena_(&from.arena() == &to.arena()) {
  contexts_[from.top()] = to.top();
  nodes_[from.grammar().end()] = grammar_.end();
  nodes_[from.grammar().leave()] = grammar_.leave();
  for (Node* node : from.grammar().declared()) nodes_[node] = grammar_.declare();
  for (Node* node : from.grammar().declared()) {
    Node* fresh = nodes_[node];
    if (node->kind == Node::kRepeat) {
      grammar_.define_repeat(fresh, copy(node->body), node->least, node->most);
    } else if (node->kind == Node::kMembers) {
      grammar_.members().define(fresh, copy(*node->progress->spec));
      specs_[node->progress->spec] = fresh->progress->spec;
    } else if (node->kind == Node::kLexeme) {
      const auto [contest, gap] = *node->lexical.lexeme;
      grammar_.lexer().define(fresh, {copy(contest), copy(gap)});
    } else if (node->is_leaf()) {
      grammar_.define_edge(fresh, node->kind, copy(node->body), copy(node->lexical.gap));
      fresh->productive = node->productive;
    } else {
      grammar_.define_rule(fresh, copy(node->arcs));
    }
  }
  to.prepare();
}

Expr* Copier::copy(Expr* root) {
  auto stays = [&](Expr* expr) { return keeps_arena_ && !expr->is_local; };
  if (stays(root)) return root;
  auto given_edges = [](Expr* expr) { return expr->has_given_edges() ? expr->edges : Edges(); };
  auto for_each_child = [&](Expr* expr, auto visit) {
    if (stays(expr)) return;
    for (Expr* part : expr->parts) visit(part);
    for (const Edge& edge : given_edges(expr)) visit(edge.target);
  };
  return copy_graph(root, exprs_, for_each_child, [&](Expr* expr) {
    if (stays(expr)) return expr;
    std::vector<Expr*> parts;
    for (Expr* part : expr->parts) parts.push_back(exprs_[part]);
    EdgeList edges;
    for (auto [first, last, target] : given_edges(expr)) edges.push_back({first, last, exprs_[target]});
    return to_.arena().exprs.copy(*expr, std::move(parts), edges);
  });
}

DfaState* Copier::copy(DfaState* dfa_state) {
  if (dfa_state->special_token != kNoToken)
    return grammar_.special_token(dfa_state->special_token)->dfa_state;
  Dfa& dfa = to_.arena().dfa;
  Expr* expr = copy(dfa_state->expr);
  return dfa_state->missing_bytes ? dfa.partial(expr, dfa_state->missing_bytes) : dfa.of(expr);
}

// The declared nodes are known. The others point to those, or to one level of nodes that do.
Node* Copier::copy(Node* node) {
  if (!node) return nullptr;
  if (auto known = nodes_.find(node); known != nodes_.end()) return known->second;
  Node* fresh;
  if (node->kind == Node::kTerminal && node->productive && node->dfa_state->special_token != kNoToken) {
    fresh = grammar_.special_token(node->dfa_state->special_token);
  } else if (node->kind == Node::kTerminal) {
    fresh = grammar_.terminal(node->productive ? copy(node->dfa_state->expr) : to_.arena().exprs.nothing());
  } else if (node->kind == Node::kRepeat) {
    fresh = grammar_.rest_of_repeat(copy(node->body), node->least, node->most);
  } else if (node->kind == Node::kLexerState) {
    const LexerState& state = *node->lexical.state;
    fresh = grammar_.lexer().state(copy(state.guard), copy(state.gap), state.before)->node;
  } else if (node->kind == Node::kRule) {
    fresh = grammar_.members().choice_of(copy(node->arcs));
  } else {
    MutableProgress progress(*node->progress);
    progress.spec = specs_.at(progress.spec);
    for (Progress::Keys& keys : progress.keys) keys.seen = copy(keys.seen);
    fresh = grammar_.members().node_for(progress, node->kind, node->extra);
  }
  return nodes_[node] = fresh;
}

std::vector<Arc> Copier::copy(std::span<const Arc> arcs) {
  std::vector<Arc> fresh;
  for (auto [head, tail] : arcs) fresh.push_back({copy(head), copy(tail)});
  return fresh;
}

MembersSpec Copier::copy(const MembersSpec& spec) {
  MembersSpec fresh = spec;
  fresh.candidates.clear();
  fresh.separator = copy(spec.separator);
  auto copy_nodes = [&](auto& members) {
    for (auto& member : members) {
      member.key = copy(member.key);
      for (MembersSpec::Option& option : member.options) option.body = copy(option.body);
    }
  };
  copy_nodes(fresh.slots);
  copy_nodes(fresh.extras);
  return fresh;
}

Contest Copier::copy(const Contest& contest) {
  return {copy(contest.pattern), copy(contest.rivals), copy(contest.excluded)};
}

const Gap* Copier::copy(const Gap* gap) {
  if (!gap) return nullptr;
  if (auto known = gaps_.find(gap); known != gaps_.end()) return known->second;
  std::vector<Node*> ignored;
  for (Node* lexeme : gap->ignored) ignored.push_back(copy(lexeme));
  std::vector<Expr*> classes;
  for (Expr* characters : gap->classes) classes.push_back(copy(characters));
  std::vector<Gap::Exception> exceptions;
  for (const auto& [usual, here] : gap->exceptions) exceptions.emplace_back(copy(usual), copy(here));
  return gaps_[gap] = grammar_.lexer().gap(ignored, classes, exceptions);
}

// A cycle is copied as one, so its children are the parents outside it.
Context* Copier::copy(Context* root) {
  auto for_each_parent = [](Context* context, auto visit) {
    if (!context->cycle) {
      for (const Frame& frame : context->frames) visit(frame.parent);
      return;
    }
    for (const Cycle::Link& link : context->cycle->links) {
      if (link.parent) visit(link.parent);
    }
  };
  return copy_graph(root, contexts_, for_each_parent,
                    [&](Context* context) { return copy_with_known_parents(context); });
}

Context* Copier::copy_with_known_parents(Context* context) {
  if (!context->cycle) {
    std::vector<Frame> frames;
    for (auto [node, parent] : context->frames) frames.push_back({copy(node), contexts_[parent]});
    return to_.states().context(frames);
  }
  std::vector<Cycle::Link> links;
  for (auto [head, node, parent_head, parent] : context->cycle->links)
    links.push_back({copy(head), copy(node), copy(parent_head), parent ? contexts_[parent] : nullptr});
  const Cycle* cycle = to_.states().cycle(links);
  for (auto [head, member] : context->cycle->members) contexts_[member] = cycle->context_of(copy(head));
  return contexts_[context];
}

const State* Copier::copy(const State* state) {
  std::vector<Item> items;
  for (const Item& item : state->items) {
    const Key* key = nullptr;
    for (char byte : spelled(item.key)) key = to_.states().key(key, static_cast<uint8_t>(byte));
    items.push_back({copy(item.dfa_state), copy(item.context), key});
  }
  sort_unique(items);
  return to_.states().state(items, state->can_stop);
}

const Witness* Copier::copy(const Witness* witness) {
  if (!witness) return nullptr;
  auto for_rest = [](const Witness* each, auto visit) {
    if (each->rest) visit(each->rest);
  };
  return copy_graph(witness, witnesses_, for_rest, [&](const Witness* each) -> const Witness* {
    return to_.heap().pool.make<Witness>(each->tokens, each->symbol,
                                         each->rest ? witnesses_[each->rest] : nullptr);
  });
}

}  // namespace constrained
