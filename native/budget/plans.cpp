#include "budget/plans.hpp"

#include <queue>
#include <unordered_set>

#include "support/utf8.hpp"

namespace constrained {
namespace {

// An estimate of the members that an object still needs. It guides the search, and is 0 where it may end.
uint64_t members_owed(const Progress& progress) {
  uint32_t missing = progress.spec->least - std::min(progress.spec->least, progress.count);
  uint32_t members =
      std::max({progress.required, missing, uint32_t{progress.phase == Progress::kAfterSeparator}});
  return uint64_t{members} + unmet_clauses(progress);
}

}  // namespace

Plans::Plans(Parser& parser, TerminalEndings& endings)
    : parser_(parser),
      arena_(parser.arena()),
      pool_(parser.heap().pool),
      grammar_(parser.grammar()),
      endings_(endings) {
  routes_.put(parser.top(), {0});
}

// A plan is only replaced by a lighter one, so no plan leads back to itself.
void Plans::plan_grammar() {
  for (Node* node : grammar_.declared()) plans_.put(node, {});
  auto improve = [&](bool regions) {
    bool improved = false;
    for (Node* node : grammar_.declared() | std::views::reverse) {
      if ((node->kind == Node::kLexed) != regions) continue;
      Plan plan = compute(node);
      if (plan.weight >= of(node).weight) continue;
      plans_.put(node, plan);
      improved = true;
    }
    return improved;
  };
  do {
    while (improve(/*regions=*/false)) continue;
    crossings_.reset();  // They hold the weights that the parts of a region had when they were met.
  } while (improve(/*regions=*/true));
  is_planned_ = true;
}

const Plan& Plans::of(Node* node) {
  return plans_.get(node, [&] { return compute(node); });
}

Plan Plans::compute(Node* node) {
  arena_.work.spend(2 + node->arcs.size());
  if (!node->productive) return {};
  switch (node->kind) {
    case Node::kEnd:
    case Node::kLeave:
      return {0};
    // Inside a region, a plan ignores the lexer's state. It is never written, and only guides the crossings.
    case Node::kEmbedded:
      return {of(node->body).weight};
    case Node::kLexeme: {
      Plan best;
      if (const Gap* gap = node->lexical.lexeme->gap) {
        const LexerState* start = grammar_.lexer().start(gap->without_exceptions);
        for (const Variant& variant : grammar_.lexer().variants(node, start))
          best.weight = std::min(best.weight, of(variant.terminal).weight);
      }
      return best;
    }
    case Node::kTerminal:
      return {endings_.weight(node->dfa_state)};
    case Node::kRepeat:
      return node->least ? Plan{times(of(node->body).weight, node->least), {&node->body, 1}, node->least}
                         : Plan{0};
    case Node::kMembers:
      return search_members(node);
    case Node::kLexed:
      return of_region(node);
    case Node::kCrossing:
      return of_crossing(*node->lexical.crossing);
    default: {
      Plan best;
      std::array<Node*, 2> parts;
      for (auto [head, tail] : node->arcs) {
        if (!head) head = grammar_.end();
        Weight weight = plus(of(head).weight, of(tail).weight);
        if (weight >= best.weight) continue;
        parts = {head, tail};
        best = {weight, parts, 1, of(tail).keys, of(tail).is_batched};
      }
      best.parts = pool_.copy(best.parts);
      return best;
    }
  }
}

Crossings& Plans::crossings() {
  if (!crossings_)
    crossings_.emplace(arena_.work, grammar_, pool_, [this](Node* leaf) { return of(leaf).weight; });
  return *crossings_;
}

Node* Plans::node_for(const Crossing* crossing) {
  if (!crossing->node) (crossing->node = pool_.make<Node>(Node::kCrossing))->lexical.crossing = crossing;
  return crossing->node;
}

Plan Plans::of_region(Node* region) {
  const Crossing* crossing = crossings().of(region->body, grammar_.lexer().start(region->lexical.gap));
  return crossing ? of_crossing(*crossing) : Plan();
}

Plan Plans::of_crossing(const Crossing& crossing) {
  const auto [weight, leaf, head, tail] = crossing.way;
  std::vector<Node*> parts;
  if (leaf) parts.push_back(leaf);
  if (head) parts.push_back(node_for(head));
  if (tail) parts.push_back(node_for(tail));
  return {weight, pool_.copy(parts)};
}

// In a lexed region, a frame's text depends on the lexer's state before and after it. So the paths run
// through lexing contexts, with a frame for each crossing.
std::span<const Frame> Plans::frames_of(Context* context) {
  const LexerState* state = Lexing::state_of(context);
  if (!state) return context->frames;
  return parser_.heap().table<Memo<Context*, std::span<const Frame>>>().get(context, [&] {
    std::vector<Frame> frames;
    for (auto [node, parent] : context->frames[0].parent->frames) {
      for (const Crossing* crossing = crossings().of(node, state); crossing; crossing = crossing->next)
        frames.push_back({node_for(crossing), parser_.lexing().context(crossing->to, parent)});
    }
    arena_.work.spend(Work::kNewObject / 4 * frames.size());
    return pool_.copy(frames);
  });
}

Plan Plans::joined(const std::vector<Node*>& parts) {
  Weight weight = 0;
  for (Node* part : parts) weight = plus(weight, of(part).weight);
  return {weight, pool_.copy(parts)};
}

Node* Plans::lightest(std::span<const MembersSpec::Option> options) {
  return std::ranges::min_element(options, {},
                                  [&](const MembersSpec::Option& option) { return of(option.body).weight; })
      ->body;
}

std::vector<Node*> Plans::required_members(const Progress& progress) {
  const MembersSpec& spec = *progress.spec;
  std::vector<Node*> parts;
  for (uint32_t index = 0, left = progress.required; left; ++index) {
    arena_.work.spend(1);
    const MembersSpec::Slot& slot = spec.slots[index];
    if (!slot.required || progress.is_settled(index)) continue;
    if (!parts.empty() || progress.phase == Progress::kAfterMember) parts.push_back(spec.separator);
    parts.insert(parts.end(), {slot.key, lightest(slot.options)});
    --left;
  }
  return parts;
}

// The usual way to end an object, which needs no search and makes no nodes.
std::optional<Plan> Plans::only_required(const Progress& progress) {
  if (members_owed(progress) > progress.required) return std::nullopt;
  return joined(required_members(progress));
}

// Where a least count calls for many more keys, they are listed in one search. Many tokens would then
// complete one of them, and need a plan each. So there is a second batch of other keys, which serves all
// those tokens.
std::optional<Plan> Plans::with_many_keys(const Progress& progress) {
  constexpr uint64_t kFewKeys = 8;
  const MembersSpec& spec = *progress.spec;
  const uint64_t count = members_owed(progress) - progress.required;
  if (count <= kFewKeys || unmet_clauses(progress)) return std::nullopt;
  const uint64_t skipped = progress.batch == KeyBatch::kSecond ? count : 0;
  std::optional<Plan> best;
  for (uint32_t index = 0; index < spec.extras.size(); ++index) {
    const MembersSpec::Extra& extra = spec.extras[index];
    if (extra.capacity == kUnbounded || !extra.key->productive || extra.options.empty() ||
        progress.keys[index].left < count)
      continue;
    auto texts = endings_.distinct_texts(grammar_.members().unseen_keys(progress, index), skipped + count);
    if (texts.size() < count) continue;
    std::vector<Node*> parts = required_members(progress);
    Expr* keys = arena_.exprs.nothing();
    for (const std::u32string& text : std::span(texts).last(count)) {
      if (!parts.empty() || progress.phase == Progress::kAfterMember) parts.push_back(spec.separator);
      parts.insert(parts.end(), {grammar_.terminal(arena_.exprs.text(text)), lightest(extra.options)});
      keys = arena_.exprs.with_text(keys, canonical_json(text), /*is_json=*/true);
    }
    Plan plan = joined(parts);
    if (plan.weight < (best ? best->weight : kNever))
      best = {plan.weight, plan.parts, 1, arena_.exprs.json_spellings(keys), true};
  }
  return best;
}

// A greedy best-first search over the object's nodes, by members owed. No arc leads to a dead end, so it only
// backtracks at a value that has no plan yet, as in a recursive schema. It soon gives up then, since the next
// round of the fixed point may have that plan.
Plan Plans::search_members(Node* start) {
  struct MemberPath {
    Node *node, *head, *value;
    bool has_distinct_key;
    Weight weight;
    size_t before;
  };
  if (auto plan = only_required(*start->progress)) return *plan;
  if (auto plan = with_many_keys(*start->progress)) return *plan;
  std::vector<MemberPath> paths{{start, nullptr, nullptr, false, 0, 0}};
  std::unordered_set<Node*> visited;
  using Entry = std::tuple<uint64_t, Weight, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(members_owed(*start->progress), 0, 0);
  bool has_turned_back = false;
  auto add = [&](MemberPath path) {
    arena_.work.spend(Work::kNewObject / 4 + path.node->progress->spec->clauses);
    path.weight = plus(paths[path.before].weight, plus(of(path.head).weight, of(path.value).weight));
    has_turned_back |= path.weight == kNever;
    if (path.weight == kNever) return;
    queue.emplace(members_owed(*path.node->progress), path.weight, paths.size());
    paths.push_back(path);
  };
  auto key_text = [&](Node* key) { return endings_.bytes(key->dfa_state); };

  const size_t patience =
      16 + 2 * (start->progress->spec->slots.size() + start->progress->spec->extras.size());
  for (uint64_t least_owed = UINT64_MAX, in_vain = 0; !queue.empty() && in_vain < patience;) {
    auto [owed, _, at] = queue.top();
    queue.pop();
    Node* node = paths[at].node;
    if (!visited.insert(node).second) continue;
    in_vain = owed < least_owed ? 0 : in_vain + has_turned_back;
    least_owed = std::min(least_owed, owed);
    if (auto rest = only_required(*node->progress)) {
      has_turned_back |= rest->weight == kNever;
      if (rest->weight == kNever) continue;
      std::vector<Node*> parts(rest->parts.rbegin(), rest->parts.rend());
      Expr* keys = arena_.exprs.nothing();
      for (; at; at = paths[at].before) {
        parts.insert(parts.end(), {paths[at].value, paths[at].head});
        if (!paths[at].has_distinct_key) continue;
        keys =
            arena_.exprs.with_text(keys, canonical_json(decode_utf8(key_text(paths[at].head)).value()), true);
      }
      Plan plan = joined({parts.rbegin(), parts.rend()});
      if (keys != arena_.exprs.nothing()) plan.keys = arena_.exprs.json_spellings(keys);
      return plan;
    }
    for (auto [head, tail] : grammar_.arcs(node)) {
      bool has_distinct_key = tail->kind == Node::kAfterKey;
      if (has_distinct_key) tail = grammar_.members().after_key(tail, key_text(head));
      if (tail->kind == Node::kMembers) add({tail, head, grammar_.end(), false, 0, at});
      if (tail->kind != Node::kRule) continue;
      for (auto [value, rest] : tail->arcs) add({rest, head, value, has_distinct_key, 0, at});
    }
  }
  return {};
}

Expr* Plans::either(Expr* keys, Expr* more) {
  return keys && more ? arena_.exprs.alt(keys, more) : keys ? keys : more;
}

const Route& Plans::of(Context* context) {
  if (const Route* known = routes_.find(context)) return *known;
  if (!is_planned_) plan_grammar();
  // Bellman-Ford over the contexts that have no route yet. Left recursion makes cycles, and nesting can be
  // too deep for recursion.
  std::unordered_map<Context*, Route> fresh{{context, {}}};
  std::vector<Context*> order{context};
  for (size_t at = 0; at < order.size(); ++at) {
    for (auto [_, parent] : frames_of(order[at])) {
      if (!routes_.find(parent) && fresh.try_emplace(parent).second) order.push_back(parent);
    }
  }
  for (bool improved = true; std::exchange(improved, false);) {
    for (Context* each : order | std::views::reverse) {
      const std::span<const Frame> frames = frames_of(each);
      arena_.work.spend(frames.size());
      for (const Frame& frame : frames) {
        const Route& after = fresh.contains(frame.parent) ? fresh[frame.parent] : *routes_.find(frame.parent);
        const Plan& plan = of(frame.node);
        Weight weight = plus(plan.weight, after.weight);
        if (weight >= fresh[each].weight) continue;
        fresh[each] = {weight, frame, either(plan.keys, after.keys), plan.is_batched || after.is_batched};
        improved = true;
      }
    }
  }
  for (const auto& [each, route] : fresh) routes_.put(each, route);
  return *routes_.find(context);
}

}  // namespace constrained
