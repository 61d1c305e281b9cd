#include "budget/terminal_endings.hpp"

#include <queue>

namespace constrained {
namespace {

constexpr uint64_t kLong = 256, kNonTokenLength = uint64_t{1} << 34;

// A*'s heuristic: a lower bound on the bytes that the DFA state still needs.
uint64_t least_bytes(const DfaState* dfa_state) {
  if (dfa_state->accepting) return 0;
  if (!dfa_state->missing_bytes) return std::max(dfa_state->expr->min_length, 1u);
  uint32_t after = kUnbounded;
  for (const Edge& edge : dfa_state->expr->edges) after = std::min(after, edge.target->min_length);
  return uint64_t{dfa_state->missing_bytes} + after;
}

}  // namespace

Weight TerminalEndings::weight(DfaState* dfa_state) {
  auto known = weights_.find(dfa_state);
  return (known != weights_.end() ? known : weights_.emplace(dfa_state, compute_weight(dfa_state)).first)
      ->second;
}

Weight TerminalEndings::compute_weight(DfaState* dfa_state) {
  if (TokenId token = dfa_state->special_token; token != kNoToken)
    return token < arena_.index->size() && arena_.index->bytes(token).empty() ? kByte : kNever;
  Found found = find(dfa_state, kLong);
  if (found.outcome == Found::kEnding) return (endings_[dfa_state] = found.ending) ? found.ending->weight : 0;
  uint32_t bound = bounds_.ending_bound(dfa_state);
  return bound != kUnbounded ? bound * kByte : kNonTokenByte + found.least * kByte;
}

const Ending* TerminalEndings::of(DfaState* dfa_state) {
  auto known = endings_.find(dfa_state);
  return (known != endings_.end() ? known
                                  : endings_.emplace(dfa_state, find(dfa_state, UINT64_MAX).ending).first)
      ->second;
}

std::string TerminalEndings::bytes(DfaState* dfa_state) {
  std::string text;
  for (const Ending* left = of(dfa_state); left; left = left->rest)
    text.push_back(static_cast<char>(left->byte));
  return text;
}

// Ceilings rely on `ending_bound`, which holds only for a shortest ending, so a state with a bound gets a
// full search. For other states any ending will do, and a greedy search takes over if A* is slow.
TerminalEndings::Found TerminalEndings::find(DfaState* dfa_state, uint64_t longest) {
  Found found = search(dfa_state, longest, bounds_.ending_bound(dfa_state) != kUnbounded, false);
  return found.outcome == Found::kTooHard ? search(dfa_state, longest, true, true) : found;
}

TerminalEndings::Found TerminalEndings::search(DfaState* start, uint64_t longest, bool is_patient,
                                               bool is_greedy) {
  std::vector<BytePath> paths{{start, 0, 0, 0}};
  std::unordered_map<DfaState*, uint64_t> best{{start, 0}};
  // The least estimate first; among equals the longest, and then the earliest.
  using Entry = std::tuple<uint64_t, uint64_t, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(0, 0, 0);
  for (size_t visits = 0; !queue.empty(); ++visits) {
    size_t at = std::get<2>(queue.top());
    queue.pop();
    const BytePath path = paths[at];
    uint64_t least = path.length % kNonTokenLength + least_bytes(path.dfa_state);
    if (least > longest) return {Found::kTooLong, nullptr, least};
    if (!is_patient && visits > 200 + 8 * least) break;
    if (path.dfa_state->accepting) return {Found::kEnding, trace(paths, at, nullptr)};
    if (auto known = tight_endings_.find(path.dfa_state); known != tight_endings_.end() && !is_greedy)
      return {Found::kEnding, trace(paths, at, known->second)};
    for (const Transitions::Range& range : arena_.dfa.transitions(path.dfa_state).ranges) {
      arena_.work.spend(2);
      uint8_t byte = range.first;
      while (byte < range.last && !bounds_.is_token(byte)) ++byte;
      uint64_t length = path.length + (bounds_.is_token(byte) ? 1 : kNonTokenLength + 1);
      auto [entry, is_new] = best.emplace(range.target, length);
      if (!is_new && (is_greedy || entry->second <= length)) continue;
      entry->second = length;
      uint64_t counted = is_greedy ? length - length % kNonTokenLength : length;
      queue.emplace(counted + least_bytes(range.target), ~length, paths.size());
      paths.push_back({range.target, length, at, byte});
    }
  }
  return {Found::kTooHard};
}

const Ending* TerminalEndings::trace(std::span<const BytePath> paths, size_t last, const Ending* rest) {
  uint64_t length = least_bytes(paths[last].dfa_state);
  bool is_tight = true;
  for (size_t at = last; at; at = paths[at].before) {
    uint8_t byte = paths[at].byte;
    Weight own = bounds_.is_token(byte) ? kByte + byte : kNonTokenByte;
    rest = pool_.make<Ending>(byte, rest, plus(own, rest ? rest->weight : 0));
    DfaState* from = paths[paths[at].before].dfa_state;
    is_tight &= bounds_.is_token(byte) && least_bytes(from) == ++length;
    if (is_tight) tight_endings_.emplace(from, rest);
  }
  return rest;
}

}  // namespace constrained
