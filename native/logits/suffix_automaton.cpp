#include "logits/suffix_automaton.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace constrained::logits {

size_t SuffixAutomaton::bucket(Id from, int64_t token) const {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t mixed = (static_cast<uint64_t>(token) * kGoldenRatio + from) * kGoldenRatio;
  return (mixed >> 32) & (buckets_.size() - 1);
}

SuffixAutomaton::Id SuffixAutomaton::find(Id from, int64_t token) const {
  Id edge = buckets_[bucket(from, token)];
  while (edge != kNone && (edges_[edge].from != from || edges_[edge].token != token))
    edge = edges_[edge].next_in_bucket;
  return edge;
}

void SuffixAutomaton::add_edge(Id from, int64_t token, Id to) {
  auto added = static_cast<Id>(edges_.size()), first_unhashed = added;
  edges_.push_back({token, from, to, std::exchange(states_[from].newest_edge, added), kNone});
  ++states_[from].edge_count;
  if (edges_.size() > buckets_.size()) {
    buckets_.assign(2 * buckets_.size(), kNone);
    first_unhashed = 0;
  }
  for (Id edge = first_unhashed; edge <= added; ++edge) {
    Id& head = buckets_[bucket(edges_[edge].from, edges_[edge].token)];
    edges_[edge].next_in_bucket = std::exchange(head, edge);
  }
}

// A suffix has every follower of a longer suffix, so all the states along the links have the edge.
void SuffixAutomaton::redirect(Id from, int64_t token, Id old_target, Id new_target) {
  for (; from != kNone; from = states_[from].link) {
    Id& target = edges_[find(from, token)].to;
    if (target != old_target) break;
    target = new_target;
  }
}

void SuffixAutomaton::append(int64_t token) {
  if (size() >= kNone / 3) throw std::length_error("the history is too long");  // 3 edges a token at most.
  auto whole = static_cast<Id>(states_.size());
  log_.push_back({last_, whole, static_cast<Id>(edges_.size())});
  states_.push_back({states_[last_].length + 1, kRoot});
  Id suffix = std::exchange(last_, whole), edge = kNone;
  for (; suffix != kNone && (edge = find(suffix, token)) == kNone; suffix = states_[suffix].link)
    add_edge(suffix, token, whole);
  if (suffix == kNone) return;

  Id target = edges_[edge].to, length = states_[suffix].length + 1;
  if (states_[target].length == length) {
    states_[whole].link = target;
    return;
  }
  // Only the target's substrings of up to `length` tokens end at the new position. They move to a clone.
  Id clone = whole + 1;
  states_.push_back({length, states_[target].link});
  for (edge = states_[target].newest_edge; edge != kNone; edge = edges_[edge].next_of_state)
    add_edge(clone, edges_[edge].token, edges_[edge].to);
  redirect(suffix, token, target, clone);
  states_[target].link = states_[whole].link = clone;
  log_.back().split = target;
  log_.back().first_redirected = suffix;
}

void SuffixAutomaton::truncate(size_t size) {
  for (; log_.size() > size; log_.pop_back()) {
    const Undo& undo = log_.back();
    if (undo.split != kNone) {
      Id clone = undo.state_count + 1;
      states_[undo.split].link = states_[clone].link;
      // The first edge that `append` adds is from the last state, on the new token.
      redirect(undo.first_redirected, edges_[undo.edge_count].token, clone, undo.split);
    }
    for (; edges_.size() > undo.edge_count; edges_.pop_back()) {
      const Edge& edge = edges_.back();
      buckets_[bucket(edge.from, edge.token)] = edge.next_in_bucket;
      states_[edge.from].newest_edge = edge.next_of_state;
      --states_[edge.from].edge_count;
    }
    states_.resize(undo.state_count);
    last_ = undo.last;
  }
}

std::vector<Follower> SuffixAutomaton::followers(std::span<const int64_t> history, size_t shortest,
                                                 size_t longest) const {
  Id state = states_[last_].link;  // The longest suffix that has occurred before.
  if (state != kNone && states_[state].length > longest) {
    // A text that is stuck in a loop has a link for each round, so those are skipped from the other end.
    state = kRoot;
    for (int64_t token : history.last(longest)) state = edges_[find(state, token)].to;
  }
  std::vector<Follower> found;
  for (Id longer = kNone; state != kNone; longer = std::exchange(state, states_[state].link)) {
    size_t length = std::min<size_t>(states_[state].length, longest);
    if (length < shortest) break;
    if (states_[state].edge_count == found.size()) continue;  // It has no follower that `longer` lacks.
    for (Id edge = states_[state].newest_edge; edge != kNone; edge = edges_[edge].next_of_state) {
      int64_t token = edges_[edge].token;
      if (longer == kNone || find(longer, token) == kNone) found.push_back({token, length});
    }
  }
  return found;
}

}  // namespace constrained::logits
