// Two of a step's shortcuts apply here too: clamped counts, and the difference from a wider state.
#include "budget/token_groups.hpp"

namespace constrained {
namespace {

struct StepKey {
  const Frontier* from;
  DfaState* dfa_state;
};

// Numbers the groups of a walk. States with the same short ending share one; long endings are not compared.
class GroupNumbers {
 public:
  explicit GroupNumbers(TerminalEndings& endings) : endings_(endings) {}

  size_t of(DfaState* dfa_state) {
    constexpr uint64_t kShort = 16;
    if (dfa_state == latest_.first) return latest_.second;
    auto [entry, is_new] = by_state_.try_emplace(dfa_state, states.size());
    if (is_new && endings_.weight(dfa_state) < kShort * kByte)
      entry->second = by_ending_.try_emplace(endings_.bytes(dfa_state), states.size()).first->second;
    if (entry->second == states.size()) states.push_back(dfa_state);
    latest_ = *entry;
    return entry->second;
  }

  std::vector<DfaState*> states;  // The first of each group.

 private:
  TerminalEndings& endings_;
  std::unordered_map<DfaState*, size_t> by_state_;
  std::unordered_map<std::string, size_t> by_ending_;
  std::pair<DfaState*, size_t> latest_ = {};
};

}  // namespace

std::span<const TokenGroup> TokenGroups::of(const Frontier* from, DfaState* dfa_state) {
  Heap& heap = arena_.heaps.of(from->is_local || dfa_state->is_local());
  return heap.table<Memo<StepKey, std::span<const TokenGroup>>>().get(
      {from, dfa_state}, [&] { return compute(from, dfa_state, heap); });
}

std::span<const TokenGroup> TokenGroups::compute(const Frontier* from, DfaState* dfa_state, Heap& heap) {
  if (dfa_state->missing_bytes) return walk(from, dfa_state, nullptr, heap);
  // A count can't be told from none if it leaves room for a token and for the ending after it.
  Expr* expr = dfa_state->expr;
  if (Expr* clamped = arena_.exprs.clamped(expr, arena_.index->longest_token() + kLongEnding);
      clamped != expr) {
    if (bounds_.ending_bound(arena_.dfa.of(clamped)) <= kLongEnding) return of(from, arena_.dfa.of(clamped));
  }
  Expr* wider = from == arena_.steps.root() ? arena_.exprs.without_exclusions(expr) : expr;
  return walk(from, dfa_state, wider == expr ? nullptr : arena_.dfa.of(wider), heap);
}

// Given a base, it starts from the base's groups, and moves the tokens after which the two states differ.
std::span<const TokenGroup> TokenGroups::walk(const Frontier* from, DfaState* dfa_state, DfaState* base,
                                              Heap& heap) {
  const TokenIndex& index = *arena_.index;
  const std::span<const TokenGroup> base_groups = base ? of(from, base) : std::span<const TokenGroup>();
  GroupNumbers numbers(endings_);
  std::vector<const TokenSet*> inherited;  // By group.
  for (const TokenGroup& group : base_groups) {
    [[maybe_unused]] size_t number = numbers.of(group.dfa_state);
    assert(number == inherited.size());
    inherited.push_back(group.tokens);
  }
  std::vector<std::vector<TokenId>> toggled(inherited.size());  // By group: the tokens that join or leave it.
  auto place = [&](TokenId token, DfaState* own, DfaState* in_base) {
    size_t joined = own ? numbers.of(own) : SIZE_MAX;
    if (joined < inherited.size() && inherited[joined]->contains(token)) return;
    if (in_base) {
      // The base's groups may have been made for a clamped state, so the likely one is not certain.
      size_t left = numbers.of(in_base);
      if (left >= inherited.size() || !inherited[left]->contains(token))
        left = std::ranges::find_if(inherited, [&](const TokenSet* set) { return set->contains(token); }) -
               inherited.begin();
      toggled.at(left).push_back(token);
    }
    toggled.resize(numbers.states.size());
    if (own) toggled[joined].push_back(token);
  };

  std::vector<std::tuple<const TrieNode*, DfaState*, DfaState*>> pending;
  auto visit = [&](const TrieNode& node, DfaState* own, DfaState* in_base) {
    if (own) own = base ? arena_.dfa.peek(own, node.byte) : arena_.dfa.transitions(own).after(node.byte);
    if (in_base) in_base = arena_.dfa.after(in_base, node.byte);
    if (own != in_base) pending.emplace_back(&node, own, in_base);
  };
  for (const Transitions::Range& range : arena_.dfa.transitions(base ? base : dfa_state).ranges)
    from->for_each_node(index.trie(), range.first, range.last,
                        [&](const TrieNode& node) { visit(node, dfa_state, base); });
  while (!pending.empty()) {
    const auto [node, own, in_base] = pending.back();
    pending.pop_back();
    arena_.work.spend(1);
    index.for_each_token(*node,
                         [&, own = own, in_base = in_base](TokenId token) { place(token, own, in_base); });
    for (const TrieNode& child : index.trie().children(*node)) visit(child, own, in_base);
  }

  std::vector<TokenGroup> groups;
  for (size_t number = 0; number < toggled.size(); ++number) {
    const TokenSet* tokens = number < inherited.size() ? inherited[number] : nullptr;
    if (!tokens) {
      tokens = arena_.steps.sets().of(heap, toggled[number]);
    } else if (!toggled[number].empty()) {
      tokens = arena_.steps.sets().xor_of(heap, *tokens, toggled[number]);
    }
    if (tokens) groups.push_back({numbers.states[number], tokens});
  }
  return heap.pool.copy(groups);
}

}  // namespace constrained
