#include "budget/plain_endings.hpp"

namespace constrained {
namespace {

bool is_class(const Expr* expr) { return expr->kind == Kind::Table && expr->max_length == 1; }

}  // namespace

std::optional<Weight> PlainEndings::weight(const DfaState* dfa_state) {
  Weight weight = dfa_state->missing_bytes ? kNever : answer(dfa_state->expr, false).weight;
  return weight < kNonTokenByte ? std::optional(weight) : std::nullopt;
}

std::string PlainEndings::text(const DfaState* dfa_state) {
  std::string text;
  append(text, dfa_state->expr, false);
  return text;
}

PlainEndings::Answer PlainEndings::answer(Expr* expr, bool in_json) {
  if (expr->features & kAssertion) return {kNever};
  if (expr->nullable) return {0};
  if (is_class(expr) && expr->edges.size() == 1) return compute(expr, in_json);  // Quicker than a look-up.
  auto& known = arena_.heaps.of(expr->is_local).table<Memo<Question, Answer>>();
  return known.get({expr, in_json}, [&] { return compute(expr, in_json); });
}

PlainEndings::Answer PlainEndings::compute(Expr* expr, bool in_json) {
  arena_.work.spend(1);
  if (is_class(expr)) return {bytes_.weight(bytes_.lightest(expr->edges, in_json), in_json)};
  Weight weight = 0;
  switch (expr->kind) {
    case Kind::Concat:
      for (; expr->kind == Kind::Concat && weight < kNonTokenByte; expr = expr->tail())
        weight = plus(weight, answer(expr->head(), in_json).weight);
      return {weight < kNonTokenByte ? plus(weight, answer(expr, in_json).weight) : kNever};
    case Kind::Alt:
      return lightest_part(expr, in_json);
    case Kind::OneOf:
      return lightest_text(Occurrences::of(expr), in_json);
    case Kind::Repeat:
      return {times(answer(expr->body(), in_json).weight, expr->least())};
    case Kind::Shortest:
      return {answer(expr->body(), in_json).weight};
    case Kind::JsonBody:
      return {in_json ? kNever : plus(answer(expr->body(), true).weight, bytes_.weight('"'))};
    default:
      auto quote = arena_.exprs.as_quote(expr);
      auto rest = quote ? arena_.exprs.completion(*quote, true) : std::nullopt;
      return rest ? Answer{this->weight(*rest, in_json), nullptr, *rest} : Answer{kNever};
  }
}

// Of a part of a source. Many long quotes end at one place, so whole blocks, counted from the end, are
// cached.
Weight PlainEndings::weight(std::u32string_view text, bool in_json) {
  constexpr size_t kBlock = 256;
  auto add_up = [&](std::u32string_view characters) {
    Weight total = 0;
    for (char32_t character : characters) total = plus(total, bytes_.weight(character, in_json));
    arena_.work.spend(characters.size() / 16);
    return total;
  };
  auto& known = arena_.heaps.local->table<Memo<Block, Weight>>();
  std::vector<std::u32string_view> unknown;  // Suffixes of whole blocks, longest first.
  std::u32string_view suffix = text.substr(text.size() % kBlock);
  for (; !suffix.empty() && !known.find({suffix.data(), suffix.size(), in_json});
       suffix.remove_prefix(kBlock))
    unknown.push_back(suffix);
  Weight total = suffix.empty() ? 0 : *known.find({suffix.data(), suffix.size(), in_json});
  for (std::u32string_view each : unknown | std::views::reverse)
    total = known.put({each.data(), each.size(), in_json}, plus(add_up(each.substr(0, kBlock)), total));
  return plus(add_up(text.substr(0, text.size() % kBlock)), total);
}

PlainEndings::Answer PlainEndings::lightest_text(const Occurrences& listed, bool in_json) {
  Answer best{kNever};
  arena_.work.spend((listed.end - listed.first) / 16);
  for (uint64_t at = listed.first; at < listed.end; ++at) {
    std::u32string_view rest = listed.source().listed(at).substr(listed.length);
    if (rest.size() * kByte > best.weight) continue;
    if (Weight own = weight(rest, in_json); own < best.weight) best = {own, nullptr, rest};
  }
  return best;
}

PlainEndings::Answer PlainEndings::lightest_part(Expr* choice, bool in_json) {
  Answer best{kNever};
  std::string best_text, text;
  for (Expr* part : choice->parts) {
    Weight weight = answer(part, in_json).weight;
    if (weight >= kNonTokenByte) return {kNever};
    if (weight > best.weight) continue;
    // The order of the parts depends on the cache, so the texts decide a tie.
    if (weight == best.weight && length_of(weight) <= kLongEnding) {
      if (best_text.empty()) append(best_text, best.choice, in_json);
      text.clear();
      append(text, part, in_json);
      if (text >= best_text) continue;
    }
    best = {weight, part};
    best_text.clear();
  }
  return best;
}

void PlainEndings::append(std::string& text, Expr* expr, bool in_json) {
  for (; expr->kind == Kind::Concat && !expr->nullable; expr = expr->tail())
    append(text, expr->head(), in_json);
  if (expr->nullable) return;
  arena_.work.spend(1);
  switch (expr->kind) {
    case Kind::Table:
      text += bytes_.spell(bytes_.lightest(expr->edges, in_json), in_json);
      return;
    case Kind::Alt:
      return append(text, answer(expr, in_json).choice, in_json);
    case Kind::Repeat:
      for (uint32_t round = 0; round < expr->least(); ++round) append(text, expr->body(), in_json);
      return;
    case Kind::Shortest:
      return append(text, expr->body(), in_json);
    case Kind::JsonBody:
      append(text, expr->body(), true);
      text += '"';
      return;
    default:
      for (char32_t character : answer(expr, in_json).quoted) text += bytes_.spell(character, in_json);
  }
}

}  // namespace constrained
