#include "budget/bounds.hpp"

namespace constrained {
namespace {

constexpr uint64_t kRestOfCharacter = 3, kLongestCharacter = 4, kLongestEscape = 12;

}  // namespace

uint32_t Bounds::ending_bound(const DfaState* dfa_state) {
  if (!bytes_.has_common_bytes()) return kUnbounded;
  uint64_t bytes =
      dfa_state->missing_bytes ? after_any(dfa_state->expr->edges) : ending_bound(dfa_state->expr, {});
  return static_cast<uint32_t>(std::min<uint64_t>(bytes + kRestOfCharacter, kUnbounded));
}

uint64_t Bounds::ending_bound(Expr* expr, Spelling spelling) {
  if (const uint64_t* bytes = known(expr).find({expr, spelling})) return *bytes;
  return known(expr).put({expr, spelling}, std::min<uint64_t>(compute(expr, spelling), kUnbounded));
}

uint64_t Bounds::compute(Expr* expr, Spelling spelling) {
  arena_.work.spend(1 + expr->parts.size() + expr->edges.size());
  if (expr->features & kAssertion) return kUnbounded;
  uint64_t bytes = 0;
  switch (expr->kind) {
    case Kind::Empty:
      return 0;
    case Kind::Substring:
      return spelling.narrow ? kUnbounded : 0;
    case Kind::OneOf:
      return expr->max_length * widest_character(Occurrences::of(expr).source(), spelling);
    case Kind::Table:
      return length(expr->edges, spelling);
    case Kind::Concat:
      for (; expr->kind == Kind::Concat; expr = expr->tail()) {
        arena_.work.spend(1);
        Expr* head = expr->head();
        bytes += head->kind == Kind::Table ? compute(head, spelling) : ending_bound(head, spelling);
      }
      return bytes + ending_bound(expr, spelling);
    case Kind::Alt:
      for (Expr* part : expr->parts) bytes = std::max(bytes, ending_bound(part, spelling));
      return bytes;
    case Kind::Repeat:
      return ending_bound(expr->body(), spelling) * std::max(expr->least(), 1u);
    case Kind::Shortest:
      return ending_bound(expr->body(), spelling);
    case Kind::Not:
    case Kind::And:
      if (spelling.narrow) return kUnbounded;
      if (auto quote = arena_.exprs.as_quote(expr)) return of_quote(*quote, spelling);
      bytes = by_lengths(expr, spelling);
      // A set of seen keys changes with each key, so its automaton is not worth building.
      if (expr->is_local && expr->features & kExclusion) return bytes;
      return bytes < kUnbounded ? bytes : explore(expr, spelling);
    case Kind::Leaving:
      return spelling.narrow ? kUnbounded : explore(expr, spelling);
    case Kind::JsonBody:
    case Kind::JsonEscape:
      if (spelling != Spelling()) return kUnbounded;
      return kLongestEscape + ending_bound(expr->body(), {true, false}) + 1;
    case Kind::JsonHex:
      return spelling != Spelling() ? kUnbounded : kLongestEscape + after_any(expr->body()->edges);
    default:
      return kUnbounded;
  }
}

uint64_t Bounds::by_lengths(Expr* expr, Spelling spelling) {
  if (expr->kind == Kind::Leaving) return kUnbounded;
  // Any text that is longer than all the excluded ones will do.
  if (expr->kind == Kind::Not) return uint64_t{expr->body()->max_length} + 1;
  for (Expr* part : expr->parts) {
    if (part->kind == Kind::Not && (part->body()->kind == Kind::Trie || part->body()->kind == Kind::OneOf))
      return without_seen_keys(expr, part, spelling);
  }
  // A pattern under a length bound. If each character class in it has a one-byte member, every ending has a
  // twin of the same length in one-byte characters, which the length bound takes too.
  if (expr->parts.size() != 2) return kUnbounded;
  Expr *bound = expr->parts[0], *pattern = expr->parts[1];
  if (!arena_.exprs.is_length_bound(bound)) std::swap(bound, pattern);
  if (!arena_.exprs.is_length_bound(bound)) return kUnbounded;
  uint64_t bytes = ending_bound(pattern, {spelling.in_json, true});
  return bytes == kUnbounded || !bound->least() ? bytes : expr->max_length;
}

// A quote ends with the fewest characters that it can.
uint64_t Bounds::of_quote(const BoundedQuote& quote, Spelling spelling) {
  const Source& source = Occurrences::of(quote.quote).source();
  uint64_t characters = quote.pattern == arena_.exprs.anything() ? quote.least : quote.most;
  return widest_character(source, spelling) * std::min<uint64_t>(characters, source.text().size());
}

uint64_t Bounds::widest_character(const Source& source, Spelling spelling) {
  return arena_.heaps.local->table<Memo<WidestCharacter, uint64_t>>().get({&source, spelling}, [&] {
    uint64_t bytes = 0;
    std::vector<bool> is_seen(kLastChar + 1);
    for (char32_t character : source.text()) {
      if (character == Source::kEndOfText || is_seen[character]) continue;
      is_seen[character] = true;
      bytes = std::max(bytes, length(std::array{Edge{character, character, nullptr}}, spelling));
    }
    return bytes;
  });
}

// Take any ending. If it is longer than all the keys seen, then so is its beginning of that length followed
// by the shortest ending of the other parts.
uint64_t Bounds::without_seen_keys(Expr* expr, Expr* unseen, Spelling spelling) {
  uint64_t longer = uint64_t{unseen->body()->max_length} + 1, longest_excluded = 0;
  Expr* others = arena_.exprs.anything();
  for (Expr* part : expr->parts) {
    longest_excluded =
        std::max<uint64_t>(longest_excluded, part->kind == Kind::Not ? part->body()->max_length : kUnbounded);
    if (part != unseen) others = arena_.exprs.intersect(others, part);
  }
  if (longest_excluded < kUnbounded) return longest_excluded + 1;
  if (!spelling.in_json && !bytes_.has_all_of_utf8()) return kUnbounded;
  return longer * (bytes_.has_all_of_utf8() ? (spelling.in_json ? kLongestEscape / 2 : kLongestCharacter)
                                            : kLongestEscape) +
         ending_bound(others, spelling);
}

// Builds the automaton of an intersection or complement, if it is small, and takes its longest distance to
// an accepting state. Derivatives that have a bound of their own are not followed further.
uint64_t Bounds::explore(Expr* start, Spelling spelling) {
  constexpr size_t kMostStates = 600;
  if (!arena_.exprs.alive(start)) return 0;
  std::vector<std::pair<Expr*, EdgeList>> open{{start, {}}};
  std::unordered_map<Expr*, uint64_t> to_end{{start, kUnbounded}};
  for (size_t at = 0; at < open.size() && open.size() <= kMostStates; ++at) {
    EdgeList edges = arena_.exprs.live_edges(open[at].first);
    arena_.work.spend(1 + edges.size());
    for (Expr* target : edges | std::views::transform(&Edge::target)) {
      if (to_end.contains(target)) continue;
      bool is_open =
          (target->kind == Kind::And || target->kind == Kind::Not || target->kind == Kind::Leaving) &&
          !known(target).find({target, spelling}) && !(target->features & kQuote) &&
          by_lengths(target, spelling) >= kUnbounded;
      to_end[target] = is_open ? kUnbounded : ending_bound(target, spelling);
      if (is_open) open.push_back({target, {}});
    }
    open[at].second = std::move(edges);
  }
  for (bool improved = open.size() <= kMostStates; std::exchange(improved, false);) {
    for (const auto& [state, edges] : open | std::views::reverse) {
      arena_.work.spend(1 + edges.size());
      uint64_t bytes = state->nullable ? 0 : kUnbounded;
      for (const Edge& edge : edges)
        bytes = std::min(bytes, length({&edge, 1}, spelling) + to_end[edge.target]);
      improved |= bytes < std::exchange(to_end[state], bytes);
    }
  }
  uint64_t bytes = std::ranges::max(to_end | std::views::values);
  for (const auto& [state, _] : open) known(state).put({state, spelling}, bytes);
  return bytes;
}

uint64_t Bounds::after_any(Edges edges) {
  uint64_t bytes = 0;
  for (const Edge& edge : edges) bytes = std::max(bytes, ending_bound(edge.target, {}));
  return bytes;
}

// Of the lightest of these characters.
uint64_t Bounds::length(Edges characters, Spelling spelling) const {
  if (characters.empty()) return kUnbounded;
  Weight weight = bytes_.weight(bytes_.lightest(characters, spelling.in_json), spelling.in_json);
  return weight < (spelling.narrow ? 2 * kByte : kNonTokenByte) ? weight / kByte : kUnbounded;
}

}  // namespace constrained
