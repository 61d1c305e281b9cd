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
  auto [sets, words] = *(known ? known : compute_mask(state));
  const bool any = !sets.empty() || !words.empty();
  size_t copied = 0;
  if (!sets.empty() && !sets[0]->dense.empty()) {
    std::ranges::copy(sets[0]->dense, row.begin());
    copied = sets[0]->dense.size();
    sets = sets.subspan(1);
  }
  std::ranges::fill(row.subspan(copied), 0);
  for (const TokenSet* set : sets) set->add_to(row.data());
  for (auto [at, bits] : words) row[at] |= bits;
  return any;
}

const ByteSet* Parser::bytes_after(Context* context) {
  if (lexing_ && Lexing::state_of(context)) return lexing_->first_bytes(context);
  return context == states_.top() ? arena_->steps.no_bytes() : arena_->steps.all_bytes();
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
      // Few terminals can go on from a later frontier, so that is checked before a step is looked up.
      if (frontier != steps.root() && !transitions(dfa_state).bytes().overlaps(frontier->bytes)) continue;
      const Step& step = steps.step(frontier, dfa_state, bytes_after(context));
      KeyKnowledge knowledge = so_far;
      if (context->wants_key && so_far != KeyKnowledge::kExact) {
        knowledge = KeyKnowledge::kToVerify;
      } else if (context->wants_key) {
        knowledge = frontier == steps.root() ? KeyKnowledge::kOldKey : KeyKnowledge::kNewKey;
      }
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
  sets.push_back(arena_->steps.sets().of(heap_, special));
  sets.push_back(verified(state, candidates));

  std::erase(sets, nullptr);
  sort_unique(sets);
  const Mask* mask = laid_out(sets);
  state->mask.store(mask, std::memory_order_release);
  return mask;
}

const Mask* Parser::laid_out(std::span<const TokenSet* const> sets) {
  constexpr size_t kManyWords = 24;
  std::vector<const TokenSet*> large, shared;
  std::vector<TokenSet::Word> words;
  for (const TokenSet* set : sets) {
    if (set->dense.empty() && set->sparse.size() <= kManyWords) {
      words.insert(words.end(), set->sparse.begin(), set->sparse.end());
    } else {
      (set->is_local ? large : shared).push_back(set);
    }
  }
  // The same few large sets meet in many states and formats, as a string's body and its closing tokens do.
  if (!shared.empty())
    large.push_back(shared.size() == 1 ? shared[0]
                                       : arena_->steps.sets().union_of(arena_->heaps.shared, shared));
  std::ranges::partition(large, [](const TokenSet* set) { return !set->dense.empty(); });
  return heap_.pool.make<Mask>(heap_.pool.copy(large), heap_.pool.copy(words));
}

// The candidates that the parser accepts, byte by byte.
const TokenSet* Parser::verified(const State* state, std::span<const TokenSet* const> candidates) {
  if (candidates.empty()) return nullptr;
  Bits bits(index().words());
  for (const TokenSet* set : candidates) set->add_to(bits.data());
  std::vector<TokenId> allowed;
  for_each_token(bits, [&](TokenId token) {
    std::string_view bytes = index().bytes(token);
    if (is_plainly_allowed(state, bytes) || after_bytes(state, bytes)) allowed.push_back(token);
  });
  return arena_->steps.sets().of(heap_, allowed);
}

// A token such as `","` completes one key and begins the next. If that one can still go many ways, the first
// can't be in its way, so there is no need to add it to those seen. JSON spells a character in at most 22
// ways at one byte, as the hex digits of an escape.
bool Parser::is_plainly_allowed(const State* state, std::string_view bytes) {
  constexpr int kManyWays = 24;
  std::vector<const Key*> completed;
  std::vector<Item> items = items_after(state, bytes, &completed);
  return completed.size() <= 1 && std::ranges::any_of(items, [&](const Item& item) {
           return !item.key || transitions(item.dfa_state).bytes().size() >= kManyWays;
         });
}

}  // namespace constrained
