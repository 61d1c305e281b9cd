#include "budget/terminal_endings.hpp"

#include <queue>

namespace constrained {
namespace {

constexpr uint64_t kNonTokenLength = uint64_t{1} << 34;

// A*'s heuristic: a lower bound on the bytes that the DFA state still needs.
uint64_t least_bytes(const DfaState* dfa_state) {
  if (dfa_state->accepting) return 0;
  if (!dfa_state->missing_bytes) return std::max(dfa_state->expr->min_length, 1u);
  uint32_t after = kUnbounded;
  for (const Edge& edge : dfa_state->expr->edges) after = std::min(after, edge.target->min_length);
  return uint64_t{dfa_state->missing_bytes} + after;
}

}  // namespace

TerminalEndings::Known& TerminalEndings::known(DfaState* dfa_state) {
  return heap_of(dfa_state).table<Memo<DfaState*, Known>>().get(dfa_state, [] { return Known(); });
}

// The states along a long ending share its bytes only if a search finds it. But a quote can't be searched.
std::optional<Weight> TerminalEndings::plain_weight(const DfaState* dfa_state) {
  std::optional<Weight> weight = plain_.weight(dfa_state);
  return weight && (length_of(*weight) <= kLongEnding || dfa_state->expr->features & kQuote) ? weight
                                                                                             : std::nullopt;
}

const Ending* TerminalEndings::prepend(const DfaState* owner, uint8_t byte, const Ending* rest) {
  return heap_of(owner).pool.make<Ending>(byte, rest, plus(bytes_.weight(byte), rest ? rest->weight : 0));
}

Weight TerminalEndings::weight(DfaState* dfa_state) {
  Known& entry = known(dfa_state);
  if (!entry.weight) entry.weight = compute_weight(dfa_state);
  return *entry.weight;
}

Weight TerminalEndings::compute_weight(DfaState* dfa_state) {
  if (TokenId token = dfa_state->special_token; token != kNoToken)
    return token < arena_.index->size() && arena_.index->bytes(token).empty() ? kByte : kNever;
  if (std::optional<Weight> weight = plain_weight(dfa_state)) return *weight;
  Found found = find(dfa_state, kLongEnding);
  if (found.outcome == Found::kEnding)
    return *(known(dfa_state).ending = found.ending) ? found.ending->weight : 0;
  uint32_t bound = bounds_.ending_bound(dfa_state);
  return bound != kUnbounded ? bound * kByte : kNonTokenByte + found.least * kByte;
}

const Ending* TerminalEndings::of(DfaState* dfa_state) {
  Known& entry = known(dfa_state);
  if (entry.ending) return *entry.ending;
  if (!plain_weight(dfa_state)) return *(entry.ending = find(dfa_state, UINT64_MAX).ending);
  const std::string text = plain_.text(dfa_state);
  const Ending* ending = nullptr;
  for (char byte : text | std::views::reverse)
    ending = prepend(dfa_state, static_cast<uint8_t>(byte), ending);
  return *(entry.ending = ending);
}

std::string TerminalEndings::bytes(DfaState* dfa_state) {
  if (plain_weight(dfa_state)) return plain_.text(dfa_state);
  std::string text;
  for (const Ending* left = of(dfa_state); left; left = left->rest)
    text.push_back(static_cast<char>(left->byte));
  return text;
}

// A* over prefixes instead of states. Without blanks and escapes, different texts have different values.
std::vector<std::u32string> TerminalEndings::distinct_texts(Expr* expr, size_t count) {
  using Entry =
      std::tuple<uint64_t, uint64_t, std::u32string, Expr*>;  // The least estimate first, then the longest.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(0, 0, U"", expr);
  std::vector<std::u32string> texts;
  for (size_t visits = 0; !queue.empty() && texts.size() < count && visits < kLongEnding + 8 * count;) {
    const auto [estimate, _, text, state] = queue.top();
    queue.pop();
    if (!arena_.exprs.alive(state)) continue;
    ++visits;
    if (state->nullable) texts.push_back(text);
    for (auto [first, last, target] : arena_.exprs.edges(state)) {
      for (char32_t each = std::max(first, U'!'); each <= std::min(last, U'~'); ++each) {
        arena_.work.spend(1);
        if (each != '\\' && bytes_.has(static_cast<uint8_t>(each)))
          queue.emplace(text.size() + 1 + target->min_length, ~text.size(), text + each, target);
      }
    }
  }
  return texts;
}

// Ceilings rely on `ending_bound`, which holds only for a shortest ending, so a state with a bound gets a
// full search. For other states any ending will do, and a greedy search takes over if A* is slow.
TerminalEndings::Found TerminalEndings::find(DfaState* dfa_state, uint64_t longest) {
  Found found = search(dfa_state, longest, /*is_patient=*/false, /*is_greedy=*/false);
  if (found.outcome != Found::kTooHard) return found;
  return search(dfa_state, longest, /*is_patient=*/true, bounds_.ending_bound(dfa_state) == kUnbounded);
}

// Some may be dead. To prove a state alive can take a search of its own, and A* leaves most states unvisited.
std::vector<Transitions::Range> TerminalEndings::successors(DfaState* dfa_state) {
  Edges edges = dfa_state->missing_bytes ? Edges() : arena_.exprs.edges(dfa_state->expr);
  if (edges.empty() || edges.back().last >= 0x80) {
    std::span<const Transitions::Range> ranges = arena_.dfa.transitions(dfa_state).ranges;
    return {ranges.begin(), ranges.end()};
  }
  std::vector<Transitions::Range> ranges;
  for (auto [first, last, target] : edges) {
    if (target->liveness != Liveness::Dead)
      ranges.push_back({static_cast<uint8_t>(first), static_cast<uint8_t>(last), arena_.dfa.of(target)});
  }
  return ranges;
}

TerminalEndings::Found TerminalEndings::search(DfaState* start, uint64_t longest, bool is_patient,
                                               bool is_greedy) {
  std::vector<BytePath> paths{{start, 0, 0, 0}};
  std::unordered_map<DfaState*, uint64_t> best{{start, 0}};
  // The least estimate first; among equals the longest, and then the earliest.
  using Entry = std::tuple<uint64_t, uint64_t, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(0, 0, 0);
  for (size_t visits = 0; !queue.empty();) {
    size_t at = std::get<2>(queue.top());
    queue.pop();
    const BytePath path = paths[at];
    if (!path.dfa_state->missing_bytes && !arena_.exprs.alive(path.dfa_state->expr)) continue;
    uint64_t least = path.length % kNonTokenLength + least_bytes(path.dfa_state);
    if (least > longest) return {Found::kTooLong, nullptr, least};
    if (!is_patient && visits++ > 200 + 8 * least) break;
    if (path.dfa_state->accepting) return {Found::kEnding, trace(paths, at, nullptr)};
    if (plain_weight(path.dfa_state)) return {Found::kEnding, trace(paths, at, of(path.dfa_state))};
    if (const Ending* tight = known(path.dfa_state).tight_ending; tight && !is_greedy)
      return {Found::kEnding, trace(paths, at, tight)};
    for (const Transitions::Range& range : successors(path.dfa_state)) {
      arena_.work.spend(2);
      uint8_t byte = range.first;
      while (byte < range.last && !bytes_.has(byte)) ++byte;
      uint64_t length = path.length + (bytes_.has(byte) ? 1 : kNonTokenLength + 1);
      auto [entry, is_new] = best.emplace(range.target, length);
      if (!is_new && (is_greedy || entry->second <= length)) continue;
      entry->second = length;
      uint64_t counted = is_greedy ? length - length % kNonTokenLength : length;
      std::optional<Weight> plain = plain_weight(range.target);
      queue.emplace(counted + (plain ? *plain / kByte : least_bytes(range.target)), ~length, paths.size());
      paths.push_back({range.target, length, at, byte});
    }
  }
  return {Found::kTooHard};
}

const Ending* TerminalEndings::trace(std::span<const BytePath> paths, size_t last, const Ending* rest) {
  uint64_t length = least_bytes(paths[last].dfa_state);
  bool is_tight = length == (rest ? rest->weight / kByte : 0) || known(paths[last].dfa_state).tight_ending;
  for (size_t at = last; at; at = paths[at].before) {
    uint8_t byte = paths[at].byte;
    DfaState* from = paths[paths[at].before].dfa_state;
    rest = prepend(from, byte, rest);
    is_tight &= bytes_.has(byte) && least_bytes(from) == ++length;
    if (is_tight) known(from).tight_ending = rest;
  }
  return rest;
}

}  // namespace constrained
