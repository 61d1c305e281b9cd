#include "budget/terminal_endings.hpp"

#include <queue>

namespace constrained {
namespace {

constexpr uint64_t kLong = 256, kAwkwardLength = uint64_t{1} << 34;

// At most the bytes that the lexeme still needs.
uint64_t least_bytes(const Lexeme* lexeme) {
  if (lexeme->accepting) return 0;
  if (!lexeme->missing_bytes) return std::max(lexeme->expr->min_length, 1u);
  uint32_t after = kUnbounded;
  for (const Edge& edge : lexeme->expr->edges) after = std::min(after, edge.target->min_length);
  return uint64_t{lexeme->missing_bytes} + after;
}

}  // namespace

Weight TerminalEndings::weight(Lexeme* lexeme) {
  auto known = weights_.find(lexeme);
  return (known != weights_.end() ? known : weights_.emplace(lexeme, compute_weight(lexeme)).first)->second;
}

Weight TerminalEndings::compute_weight(Lexeme* lexeme) {
  if (TokenId token = lexeme->special_token; token != kNoToken)
    return token < arena_.index->size() && arena_.index->bytes(token).empty() ? kByte : kNever;
  Found found = find(lexeme, kLong);
  if (found.outcome == Found::kEnding) return (endings_[lexeme] = found.ending) ? found.ending->weight : 0;
  uint32_t bound = bounds_.farthest(lexeme);
  return bound != kUnbounded ? bound * kByte : kAwkwardByte + found.least * kByte;
}

const Ending* TerminalEndings::of(Lexeme* lexeme) {
  auto known = endings_.find(lexeme);
  return (known != endings_.end() ? known : endings_.emplace(lexeme, find(lexeme, UINT64_MAX).ending).first)
      ->second;
}

std::string TerminalEndings::bytes(Lexeme* lexeme) {
  std::string text;
  for (const Ending* left = of(lexeme); left; left = left->rest)
    text.push_back(static_cast<char>(left->byte));
  return text;
}

// A bound is only true of the very shortest ending. Without one, any ending will do.
TerminalEndings::Found TerminalEndings::find(Lexeme* lexeme, uint64_t longest) {
  Found found = search(lexeme, longest, bounds_.farthest(lexeme) != kUnbounded, false);
  return found.outcome == Found::kTooHard ? search(lexeme, longest, true, true) : found;
}

TerminalEndings::Found TerminalEndings::search(Lexeme* start, uint64_t longest, bool is_patient,
                                               bool is_greedy) {
  std::vector<Step> steps{{start, 0, 0, 0}};
  std::unordered_map<Lexeme*, uint64_t> best{{start, 0}};
  // The least estimate first; among equals the longest, and then the earliest.
  using Entry = std::tuple<uint64_t, uint64_t, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(0, 0, 0);
  for (size_t visits = 0; !queue.empty(); ++visits) {
    size_t at = std::get<2>(queue.top());
    queue.pop();
    const Step step = steps[at];
    uint64_t least = step.length % kAwkwardLength + least_bytes(step.lexeme);
    if (least > longest) return {Found::kTooLong, nullptr, least};
    if (!is_patient && visits > 200 + 8 * least) break;
    if (step.lexeme->accepting) return {Found::kEnding, trace(steps, at, nullptr)};
    if (auto known = straight_.find(step.lexeme); known != straight_.end() && !is_greedy)
      return {Found::kEnding, trace(steps, at, known->second)};
    for (const Moves::Range& range : arena_.lexemes.moves(step.lexeme).ranges) {
      arena_.work.spend(2);
      uint8_t byte = range.first;
      while (byte < range.last && !bounds_.is_token(byte)) ++byte;
      uint64_t length = step.length + (bounds_.is_token(byte) ? 1 : kAwkwardLength + 1);
      auto [entry, is_new] = best.emplace(range.target, length);
      if (!is_new && (is_greedy || entry->second <= length)) continue;
      entry->second = length;
      uint64_t counted = is_greedy ? length - length % kAwkwardLength : length;
      queue.emplace(counted + least_bytes(range.target), ~length, steps.size());
      steps.push_back({range.target, length, at, byte});
    }
  }
  return {Found::kTooHard};
}

const Ending* TerminalEndings::trace(std::span<const Step> steps, size_t last, const Ending* rest) {
  uint64_t length = least_bytes(steps[last].lexeme);
  bool is_straight = true;
  for (size_t at = last; at; at = steps[at].before) {
    uint8_t byte = steps[at].byte;
    Weight own = bounds_.is_token(byte) ? kByte + byte : kAwkwardByte;
    rest = pool_.make<Ending>(byte, rest, plus(own, rest ? rest->weight : 0));
    Lexeme* from = steps[steps[at].before].lexeme;
    is_straight &= bounds_.is_token(byte) && least_bytes(from) == ++length;
    if (is_straight) straight_.emplace(from, rest);
  }
  return rest;
}

}  // namespace constrained
