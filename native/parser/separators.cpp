#include "parser/separators.hpp"

#include "parser/grammar.hpp"

namespace constrained {

// For each node, the gaps that may lie before it and after it, as bits. Past 64 gaps, some share a bit.
void Separators::find_followers() {
  struct Sides {
    uint64_t before = 0, after = 0;
  };
  std::unordered_map<Node*, Sides> sides;
  std::vector<const Gap*> gaps;
  auto bit_of = [&](const Gap* gap) {
    const size_t at = std::ranges::find(gaps, gap->without_exceptions) - gaps.begin();
    if (at == gaps.size()) gaps.push_back(gap->without_exceptions);
    return uint64_t{1} << at % 64;
  };
  bool has_grown = true;
  auto grow = [&](uint64_t& bits, uint64_t more) {
    has_grown |= (more & ~bits) != 0;
    bits |= more;
  };
  auto pass = [&](Node* part, uint64_t before) {
    if (!part || part == grammar_.end() || !before) return before;
    Sides& own = sides[part];
    grow(own.before, before);
    if (!part->is_leaf()) return own.after;
    const Gap* gap = part->kind == Node::kLexeme ? part->lexical.lexeme->gap : part->lexical.gap;
    return gap ? bit_of(gap) : before;
  };
  auto visit = [&](Node* node) {
    if (node->kind == Node::kLexed) pass(node->body, bit_of(node->lexical.gap));
    auto found = sides.find(node);
    if (found == sides.end()) return;
    Sides& own = found->second;
    work_.spend(1 + node->arcs.size());
    if (node->kind == Node::kRepeat) {
      grow(own.after,
           (node->least ? 0 : own.before) | pass(node->body, own.before | (node->most > 1 ? own.after : 0)));
    } else {
      for (auto [head, tail] : node->arcs) grow(own.after, pass(tail, pass(head, own.before)));
    }
  };
  while (std::exchange(has_grown, false)) {
    std::ranges::for_each(grammar_.declared(), visit);
    std::ranges::for_each(grammar_.declared() | std::views::reverse, visit);
  }
  std::unordered_map<const Gap*, std::vector<Node*>> followers;
  for (size_t at = 0; at < gaps.size(); ++at) {
    auto add = [&](Node* node) {
      auto found = node->is_leaf() ? sides.find(node) : sides.end();
      if (found != sides.end() && found->second.before >> at % 64 & 1) followers[gaps[at]].push_back(node);
    };
    work_.spend(grammar_.declared().size());
    std::ranges::for_each(grammar_.declared(), add);
    add(grammar_.leave());
  }
  followers_ = std::move(followers);
}

// If a limit ends it, the states that are still trusted stay listed, and the next call checks them.
bool Separators::decide(const LexerState* state) {
  if (followers_.empty()) find_followers();
  may_be_safe(state);
  for (bool is_settled = false; !std::exchange(is_settled, true);) {
    for (size_t at = 0; at < trusted_.size(); ++at) {
      const LexerState* each = trusted_[at];
      if (!verdicts_[each] || lets_all_follow(each)) continue;
      verdicts_[each] = is_settled = false;
      refused_.clear();
    }
  }
  trusted_.clear();
  return may_be_safe(state);
}

bool Separators::may_be_safe(const LexerState* state) {
  auto [entry, is_new] = verdicts_.try_emplace(grammar_.lexer().without_exceptions(state), true);
  if (is_new) trusted_.push_back(entry->first);
  return entry->second;
}

bool Separators::can_follow(Node* leaf, const LexerState* state) {
  LexerLayer& lexer = grammar_.lexer();
  work_.spend(Work::kNewObject / 4);
  if (leaf->kind == Node::kLexeme)
    return std::ranges::any_of(lexer.variants(leaf, state),
                               [&](Variant variant) { return may_be_safe(variant.to); });
  return state->guard->nullable && (leaf->kind == Node::kLeave ||
                                    (leaf->body->productive && may_be_safe(lexer.start(leaf->lexical.gap))));
}

bool Separators::lets_all_follow(const LexerState* state) {
  std::vector<const LexerState*> starts;
  for (Node* ignored : state->gap->ignored) {
    for (const Variant& variant : grammar_.lexer().variants(ignored, state)) starts.push_back(variant.to);
  }
  starts.push_back(state);
  auto follows_any = [&](Node* leaf) {
    return std::ranges::any_of(starts, [&](const LexerState* start) { return can_follow(leaf, start); });
  };
  if (starts.size() == 1) return std::ranges::all_of(followers_[state->gap], follows_any);
  if (!refused_.contains(starts[0])) {
    std::vector<Node*> refused;
    for (Node* leaf : followers_[state->gap]) {
      if (!can_follow(leaf, starts[0])) refused.push_back(leaf);
    }
    refused_[starts[0]] = std::move(refused);
  }
  return std::ranges::all_of(refused_[starts[0]], follows_any);
}

}  // namespace constrained
