#include "budget/terminal_endings.hpp"

#include <queue>

namespace constrained {
namespace {

// At most the bytes that the lexeme still needs.
uint64_t least_bytes(const Lexeme* lexeme) {
  if (lexeme->accepting) return 0;
  if (!lexeme->missing_bytes) return std::max(lexeme->expr->min_length, 1u);
  uint32_t after = kUnbounded;
  for (const Edge& edge : lexeme->expr->edges) after = std::min(after, edge.target->min_length);
  return uint64_t{lexeme->missing_bytes} + after;
}

}  // namespace

const TerminalEnding& TerminalEndings::of(Lexeme* lexeme) {
  auto known = known_.find(lexeme);
  return (known != known_.end() ? known : known_.emplace(lexeme, compute(lexeme)).first)->second;
}

TerminalEnding TerminalEndings::compute(Lexeme* lexeme) {
  if (TokenId token = lexeme->special_token; token != kNoToken) {
    return {token < arena_.index->size() && arena_.index->bytes(token).empty() ? kByte : kNever};
  }
  uint64_t least = least_bytes(lexeme);
  if (least > longest_) return {least * kByte};

  // A bound is only true of the very shortest ending. Without one, any ending will do.
  size_t most_visits = bounds_.farthest(lexeme) == kUnbounded ? 200 + 8 * least : SIZE_MAX;
  std::optional<std::string> bytes = search(lexeme, most_visits, false);
  if (!bytes) bytes = search(lexeme, SIZE_MAX, true);
  Weight weight = 0;
  for (char each : bytes.value()) {
    auto byte = static_cast<uint8_t>(each);
    weight = plus(weight, bounds_.is_token(byte) ? kByte + byte : kAwkwardByte);
  }
  return {weight, std::move(*bytes)};
}

std::optional<std::string> TerminalEndings::search(Lexeme* start, size_t most_visits, bool is_greedy) {
  constexpr uint64_t kAwkward = uint64_t{1} << 33;
  struct Step {
    Lexeme* lexeme;
    uint64_t length;
    size_t before;
    uint8_t byte;
  };
  std::vector<Step> steps{{start, 0, 0, 0}};
  std::unordered_map<Lexeme*, uint64_t> best{{start, 0}};
  // The least estimate first; among equals the longest, and then the earliest.
  using Entry = std::tuple<uint64_t, uint64_t, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(0, 0, 0);
  for (size_t visits = 0; !queue.empty() && visits < most_visits; ++visits) {
    size_t at = std::get<2>(queue.top());
    queue.pop();
    const Step step = steps[at];
    if (step.lexeme->accepting) {
      std::string bytes;
      for (; at; at = steps[at].before) bytes.push_back(static_cast<char>(steps[at].byte));
      return std::string(bytes.rbegin(), bytes.rend());
    }
    for (const Moves::Range& range : arena_.lexemes.moves(step.lexeme).ranges) {
      arena_.work.spend(2);
      uint8_t byte = range.first;
      while (byte < range.last && !bounds_.is_token(byte)) ++byte;
      uint64_t length = step.length + (bounds_.is_token(byte) ? 1 : kAwkward);
      auto [entry, is_new] = best.emplace(range.target, length);
      if (!is_new && (is_greedy || entry->second <= length)) continue;
      entry->second = length;
      uint64_t counted = is_greedy ? length - length % kAwkward : length;
      queue.emplace(counted + least_bytes(range.target), ~length, steps.size());
      steps.push_back({range.target, length, at, byte});
    }
  }
  return std::nullopt;
}

}  // namespace constrained
