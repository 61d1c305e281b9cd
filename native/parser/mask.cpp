// A state's mask: take each item's step from the trie's root. Where tokens run past a terminal's end, go on
// from that frontier with the closure of the item's context, until no token is left in play.
#include "parser/parser.hpp"

namespace constrained {
namespace {

// Tokens that have left a terminal, and the context in which their next bytes must fit.
struct Continuation {
  const Frontier* frontier;
  KeyKnowledge knowledge;
  Context* context;

  auto place() const { return std::tuple(frontier->first_node, frontier, knowledge); }
  bool operator<(const Continuation& other) const { return place() > other.place(); }
};

}  // namespace

bool Parser::fill(const State* state, std::span<uint32_t> row) {
  const Mask* known = state->mask.load(std::memory_order_acquire);
  Mask sets = *(known ? known : compute_mask(state));
  bool any = !sets.empty();
  size_t copied = 0;
  if (any && !sets[0]->dense.empty()) {
    std::ranges::copy(sets[0]->dense, row.begin());
    copied = sets[0]->dense.size();
    sets = sets.subspan(1);
  }
  std::ranges::fill(row.subspan(copied), 0);
  for (const TokenSet* set : sets) set->add_to(row.data());
  return any;
}

void Parser::for_each_step(const State* state,
                           const std::function<void(const Step&, const Item&, KeyKnowledge)>& visit) {
  assert(arena_->is_locked());
  Steps& steps = arena_->steps;
  std::vector<Continuation> pending;  // A min-heap by first node, so that all ways into a frontier merge.

  auto step_all = [&](const Frontier* frontier, const State* from, KeyKnowledge so_far) {
    arena_->work.spend(from->items.size());
    for (const Item& item : from->items) {
      auto [dfa_state, context, _] = item;
      if (!transitions(dfa_state).bytes.overlaps(frontier->bytes)) continue;
      const Step& step = steps.step(frontier, dfa_state, context == states_.top());
      KeyKnowledge knowledge = so_far;
      if (context->wants_key)
        knowledge = so_far == KeyKnowledge::kExact ? KeyKnowledge::kUnknown : KeyKnowledge::kToVerify;
      visit(step, item, knowledge);
      if (!step.next) continue;
      assert(step.next->first_node > frontier->first_node && "each step goes deeper, so the loop ends");
      arena_->work.spend(Work::kNewObject / 2);
      pending.push_back(
          {step.next, knowledge, context->wants_key ? given_key(context, std::nullopt) : context});
      std::push_heap(pending.begin(), pending.end());
    }
  };
  if (steps.root()) step_all(steps.root(), state, KeyKnowledge::kExact);
  for (std::vector<Frame> frames; !pending.empty(); frames.clear()) {
    const Continuation first = pending.front();
    for (; !pending.empty() && pending.front().place() == first.place(); pending.pop_back()) {
      frames.push_back({grammar_.end(), pending.front().context});
      std::pop_heap(pending.begin(), pending.end());
    }
    sort_unique(frames);
    step_all(first.frontier, closure(states_.context(frames)), first.knowledge);
  }
}

const Mask* Parser::compute_mask(const State* state) {
  auto locked = lock();
  std::vector<const TokenSet*> sets, candidates;
  for_each_step(state, [&](const Step& step, const Item&, KeyKnowledge knowledge) {
    if (step.tokens) (knowledge == KeyKnowledge::kToVerify ? candidates : sets).push_back(step.tokens);
  });

  std::vector<TokenId> special;
  if (state->can_stop) special.assign(index().end_tokens().begin(), index().end_tokens().end());
  for (const Item& item : state->items) {
    TokenId token = item.dfa_state->special_token;
    if (token < index().size() && index().bytes(token).empty()) special.push_back(token);
  }
  sort_unique(special);
  sets.push_back(own_sets_.of(special));
  sets.push_back(verified(state, candidates));

  std::erase(sets, nullptr);
  sort_unique(sets);
  std::ranges::partition(sets, [](const TokenSet* set) { return !set->dense.empty(); });
  const Mask* mask = pool_.make<Mask>(pool_.copy(sets));
  state->mask.store(mask, std::memory_order_release);
  return mask;
}

// The candidates that the parser accepts, byte by byte.
const TokenSet* Parser::verified(const State* state, std::span<const TokenSet* const> candidates) {
  if (candidates.empty()) return nullptr;
  Bits bits(index().words());
  for (const TokenSet* set : candidates) set->add_to(bits.data());
  std::vector<TokenId> allowed;
  for_each_token(bits, [&](TokenId token) {
    if (after_bytes(state, index().bytes(token))) allowed.push_back(token);
  });
  return own_sets_.of(allowed);
}

}  // namespace constrained
