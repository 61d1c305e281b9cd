// JSON's spelling of a string, laid over an expression for the decoded value.
//
// Patterns, lengths and exclusions thus never see an escape, and a lone surrogate can't be written.
#include "regex/expr.hpp"

namespace constrained {
namespace {

constexpr char32_t kFirstAstral = 0x10000, kFirstLowSurrogate = 0xDC00, kLowSurrogates = 0x400;
constexpr uint32_t kLongestSpelling = 12;  // \uD83D\uDC1F
constexpr std::u32string_view kEscapeLetters = U"\"/\\bfnrt", kEscaped = U"\"/\\\b\f\n\r\t";

}  // namespace

std::u32string take_json_string(std::u32string_view& json) {
  std::u32string value;
  size_t at = 1;
  for (; json.at(at) != '"'; ++at) {
    if (json[at] != '\\') {
      value.push_back(json[at]);
    } else if (size_t letter = kEscapeLetters.find(json.at(++at)); letter != kEscapeLetters.npos) {
      value.push_back(kEscaped[letter]);
    } else {
      char32_t unit = 0;
      for (char32_t digit : json.substr(at + 1, 4)) unit = unit * 16 + (digit & 15) + (digit > '9' ? 9 : 0);
      at += 4;
      if (unit >= kFirstLowSurrogate && unit <= kLastSurrogate && !value.empty()) {
        value.back() =
            kFirstAstral + (value.back() - kFirstSurrogate) * kLowSurrogates + (unit - kFirstLowSurrogate);
      } else {
        value.push_back(unit);
      }
    }
  }
  json.remove_prefix(at + 1);
  return value;
}

std::string json_escape(char32_t character) {
  if (size_t letter = kEscaped.find(character); letter != kEscaped.npos)
    return {'\\', static_cast<char>(kEscapeLetters[letter])};
  if (character >= kFirstAstral) {
    character -= kFirstAstral;
    return json_escape(kFirstSurrogate + character / kLowSurrogates) +
           json_escape(kFirstLowSurrogate + character % kLowSurrogates);
  }
  std::string escape = "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) escape += "0123456789ABCDEF"[character >> shift & 15];
  return escape;
}

Expr* Exprs::json_value(Expr* expr) {
  bool is_string =
      expr->kind == Kind::Concat && expr->head() == character('"') && expr->tail()->kind == Kind::JsonBody;
  return is_string ? expr->tail()->body() : nullptr;
}

Expr* Exprs::json(Kind kind, Expr* value) {
  if (value == nothing_) return nothing_;
  return intern({
      .kind = kind,
      .liveness = value->liveness,
      .features = value->features,
      .min_length = sum(value->min_length, 1),
      .max_length = sum(product(value->max_length, kLongestSpelling), 1),
      .parts = {&value, 1},
  });
}

// Keyed by what the digits still decide, so that all the escapes in a plain string share four states.
Expr* Exprs::hex(uint64_t digits, Edges by_unit) {
  if (by_unit.empty()) return nothing_;
  if (digits == 0) return by_unit[0].target;
  Expr* units = table(by_unit);
  return intern({
      .kind = Kind::JsonHex,
      .liveness = Liveness::Alive,
      .min_length = 1,
      .parts = {&units, 1},
      .numbers = {&digits, 1},
  });
}

// The characters that the value may go on with, each leading to the rest of the string.
EdgeList Exprs::value_edges(Expr* value) {
  Edges all = edges(value);
  if (!all.empty() && all.back().first == kEndOfString) all = all.first(all.size() - 1);
  return mapped(all, [&](Expr* rest) { return alive(rest) ? json(Kind::JsonBody, rest) : nothing_; });
}

EdgeList Exprs::json_body_edges(Expr* value) {
  EdgeList spelled = value_edges(value), result;
  result.reserve(spelled.size() + 4);
  auto add_plain = [&](char32_t first, char32_t last) {
    for (const Edge& edge : spelled) {
      if (edge.first > last || edge.last < first) continue;
      result.push_back({std::max(edge.first, first), std::min(edge.last, last), edge.target});
    }
  };
  add_plain(' ', '"' - 1);
  if (value->nullable) result.push_back({'"', '"', empty_});
  if (Expr* rest = target_of(value->edges, kEndOfString)) result.push_back({'"', '"', json_spellings(rest)});
  add_plain('"' + 1, '\\' - 1);
  if (!spelled.empty()) result.push_back({'\\', '\\', json(Kind::JsonEscape, value)});
  add_plain('\\' + 1, kLastChar);
  return result;
}

EdgeList Exprs::json_escape_edges(Expr* value) {
  EdgeList spelled = value_edges(value), result;
  for (size_t at = 0; at < kEscapeLetters.size(); ++at) {
    if (Expr* rest = target_of(spelled, kEscaped[at]))
      result.push_back({kEscapeLetters[at], kEscapeLetters[at], rest});
  }

  EdgeList by_unit = window(spelled, 0, kFirstSurrogate - 1);
  for (char32_t block = kFirstAstral; block <= kLastChar;) {
    auto next = std::ranges::lower_bound(spelled, block, {}, &Edge::last);
    if (next == spelled.end()) break;
    block = std::max<char32_t>(block, next->first & -kLowSurrogates);
    // The high surrogates that one edge covers in full all go on alike.
    char32_t blocks =
        next->first <= block ? std::max<char32_t>(1, (next->last + 1 - block) / kLowSurrogates) : 1;
    EdgeList lows = window(spelled, block, block + kLowSurrogates - 1);
    for (Edge& low : lows) low = {low.first + kFirstLowSurrogate, low.last + kFirstLowSurrogate, low.target};
    char32_t high = kFirstSurrogate + (block - kFirstAstral) / kLowSurrogates;
    append(by_unit, {high, high + blocks - 1, concat(text(U"\\u"), hex(4, lows))});
    block += blocks * kLowSurrogates;
  }
  constexpr char32_t kAfter = kLastSurrogate + 1;
  for (const Edge& edge : window(spelled, kAfter, kFirstAstral - 1)) {
    by_unit.push_back({edge.first + kAfter, edge.last + kAfter, edge.target});
  }
  if (!by_unit.empty()) result.push_back({'u', 'u', hex(4, by_unit)});
  return result;
}

EdgeList Exprs::json_hex_edges(Expr* expr) {
  uint64_t digits = expr->numbers[0] - 1;
  char32_t span = char32_t{1} << 4 * digits;
  std::array<Expr*, 16> after;
  EdgeList previous, result;
  for (char32_t digit = 0; digit < 16; ++digit) {
    EdgeList units = window(expr->body()->edges, digit * span, (digit + 1) * span - 1);
    after[digit] = digit && units == previous ? after[digit - 1] : hex(digits, units);
    previous = std::move(units);
  }
  auto add = [&](char32_t first, char32_t last, char32_t value) {
    for (char32_t digit = first; digit <= last; ++digit, ++value) {
      if (after[value] != nothing_) append(result, {digit, digit, after[value]});
    }
  };
  add('0', '9', 0);
  add('A', 'F', 10);
  add('a', 'f', 10);
  return result;
}

}  // namespace constrained
