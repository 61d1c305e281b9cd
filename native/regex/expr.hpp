// Regular expressions over code points, run by Brzozowski derivatives.
//
// An expression is also an automaton's state: its edges lead to its derivatives, the expressions for what
// may follow each character. Expressions are hash-consed, so equal ones from different grammars share their
// edges and all that is cached on them. Edges are computed on first use; nothing is determinized up front.
#pragma once

#include <array>
#include <map>
#include <string>
#include <unordered_map>

#include "regex/suffix_automaton.hpp"
#include "support/intern.hpp"
#include "support/work.hpp"

namespace constrained {

inline constexpr uint32_t kUnbounded = UINT32_MAX;
inline constexpr char32_t kLastChar = 0x10FFFF, kFirstSurrogate = 0xD800, kLastSurrogate = 0xDFFF;

struct Expr;
struct DfaState;

struct Edge {
  char32_t first, last;
  Expr* target;
  bool operator==(const Edge&) const = default;
};
using Edges = std::span<const Edge>;  // Ascending and disjoint.
using EdgeList = std::vector<Edge>;

// Adds an edge after the others, joining it to the last one where it can.
void append(EdgeList& edges, Edge edge);
// The edges between two characters, counted from the first.
EdgeList window(Edges edges, char32_t first, char32_t last);
Expr* target_of(Edges edges, char32_t character);

// Takes a well-formed JSON string off the front of a text, and gives its value.
std::u32string take_json_string(std::u32string_view& json);

enum class Kind : uint8_t {
  Empty,       // the empty text
  Table,       // one character by the given edges, then its target
  Concat,      // parts: head, tail
  Alt,         // parts: two or more
  Repeat,      // parts: body; numbers: least, most
  And,         // parts: two or more
  Not,         // parts: body
  Shortest,    // parts: body
  Ahead,       // parts: what all the rest must match
  Behind,      // parts: what is left of the expression that all the text so far must match
  Scope,       // parts: an expression with assertions
  JsonBody,    // parts: the rest of the value; matches its spelling and the closing quote
  JsonEscape,  // the same, after a backslash
  JsonHex,     // parts: a table by code unit; numbers: the hex digits left
  Multiple,    // numbers: see MultipleOf
  Substring,   // numbers: an automaton and its state
};

enum class Liveness : uint8_t { Unknown, Alive, Dead };

// Flags for what lies somewhere inside an expression.
enum Feature : uint8_t {
  kAhead = 1,
  kBehind = 2,
  kAssertion = kAhead | kBehind,
  kLargeCount = 4,
  kExclusion = 8,  // the complement of a finite set
};

struct Expr {
  Kind kind;
  bool nullable = false;
  bool has_edges = false;
  Liveness liveness = Liveness::Unknown;
  uint8_t features = 0;
  uint16_t depth = 0;
  uint32_t id = 0;
  uint32_t min_length = 0, max_length = kUnbounded;  // Bounds, which need not be tight.
  uint32_t finish_within = kUnbounded;  // Any live state from here can end in so many characters.
  std::span<Expr* const> parts = {};
  std::span<const uint64_t> numbers = {};
  Edges edges = {};
  DfaState* dfa_state = nullptr;

  Expr* body() const { return parts[0]; }
  Expr* head() const { return parts[0]; }
  Expr* tail() const { return parts[1]; }
  uint32_t least() const { return static_cast<uint32_t>(numbers[0]); }
  uint32_t most() const { return static_cast<uint32_t>(numbers[1]); }
};

// The rest of a decimal number that, times 10^scale, is a whole multiple of the modulus.
struct MultipleOf {
  enum Phase : uint64_t { kWhole, kAfterPoint, kFraction };
  uint64_t modulus, remainder, least, most, scale, places;
  Phase phase = kWhole;
};

// Makes and owns expressions. Not thread-safe: the arena's lock guards it.
class Exprs {
 public:
  Exprs(Pool& pool, Work& work);

  Work& work() const { return work_; }

  // build.cpp
  Expr* nothing() const { return nothing_; }
  Expr* empty() const { return empty_; }
  Expr* anything() const { return anything_; }
  Expr* table(Edges edges);
  Expr* character(char32_t character);
  Expr* text(std::u32string_view text);
  Expr* concat(Expr* head, Expr* tail);
  Expr* alt(std::span<Expr* const> parts);
  Expr* alt(Expr* one, Expr* other) { return alt(std::array{one, other}); }
  Expr* repeat(Expr* body, uint32_t least, uint32_t most);
  Expr* intersect(std::span<Expr* const> parts);
  Expr* intersect(Expr* one, Expr* other) { return intersect(std::array{one, other}); }
  Expr* complement(Expr* body);
  Expr* shortest(Expr* body);
  Expr* substrings(const std::u32string& text);
  bool is_length_bound(const Expr* expr) const {
    return expr->kind == Kind::Repeat && expr->body() == any_char_;
  }

  // derive.cpp. An edge may lead to a dead expression; a live edge does not.
  Edges edges(Expr* expr);
  EdgeList live_edges(Expr* expr);

  // assertions.cpp
  Expr* ahead(Expr* body) { return assertion(Kind::Ahead, body); }
  Expr* behind(Expr* body) { return assertion(Kind::Behind, scope(body)); }
  Expr* scope(Expr* body);

  // json_string.cpp
  Expr* json_string(Expr* value) { return concat(character('"'), json(Kind::JsonBody, scope(value))); }
  // A well-formed JSON text under any whitespace and escapes.
  Expr* json_spellings(std::u32string_view json);

  // multiple.cpp
  Expr* multiple(MultipleOf rest);

  // liveness.cpp
  bool alive(Expr* expr);
  uint64_t count_texts(Expr* expr, uint64_t ceiling);

  // rewrite.cpp
  // An expression that no text of up to `reach` characters can tell from this one.
  Expr* clamped(Expr* expr, uint32_t reach);
  // The expression with each complement of a finite set dropped: `key & !("a"|"b")` becomes `key`.
  Expr* without_exclusions(Expr* expr);

 private:
  static constexpr uint32_t kSmallCount = 16;
  using Rewritten = std::unordered_map<Expr*, Expr*>;

  static uint32_t sum(uint64_t a, uint64_t b) {
    return static_cast<uint32_t>(std::min<uint64_t>(a + b, kUnbounded));
  }
  static uint32_t product(uint64_t a, uint64_t b) { return sum(a * b, 0); }
  static uint32_t less_one(uint32_t count) { return count == kUnbounded || count == 0 ? count : count - 1; }

  Expr* intern(const Expr& draft);
  bool stays_matched(const Expr* expr);
  Expr* substring_state(const SuffixAutomaton* automaton, uint32_t state);

  EdgeList derive(Expr* expr);
  template <class Wrap>
  EdgeList mapped(Edges edges, Wrap wrap);
  EdgeList followed_by(Edges edges, Expr* tail);
  EdgeList united(EdgeList overlapping);
  EdgeList intersected(Edges one, Edges other);
  EdgeList complemented(Edges edges);

  Expr* assertion(Kind kind, Expr* body);
  Expr* guard(Expr* expr);
  EdgeList consume(Expr* expr, Expr* rest);
  EdgeList scope_edges(Expr* expr);

  Expr* json(Kind kind, Expr* value);
  Expr* hex(uint64_t digits, Edges by_unit);
  EdgeList json_body_edges(Expr* value);
  EdgeList json_escape_edges(Expr* value);
  EdgeList json_hex_edges(Expr* expr);

  EdgeList multiple_edges(Expr* expr);
  bool search(Expr* start);

  // Rebuilds the parts that hold a feature, from the top down; `replace` returns null to go deeper.
  template <class Replace>
  Expr* rewrite(Expr* expr, Feature feature, Replace& replace, Rewritten& done);
  Expr* with_parts(Expr* expr, std::span<Expr* const> parts);

  Pool& pool_;
  Work& work_;
  InternTable<Expr> table_;
  std::map<std::u32string, SuffixAutomaton> automata_;
  std::array<Expr*, 128> ascii_ = {};
  Expr *nothing_ = nullptr, *empty_ = nullptr, *any_char_ = nullptr, *anything_ = nullptr;
};

template <class Wrap>
EdgeList Exprs::mapped(Edges edges, Wrap wrap) {
  work_.spend(edges.size() / 4);
  EdgeList result;
  result.reserve(edges.size());
  Expr *source = nullptr, *wrapped = nullptr;  // A class of many ranges has one target.
  for (const Edge& edge : edges) {
    if (edge.target != source) wrapped = wrap(source = edge.target);
    if (wrapped != nothing_) append(result, {edge.first, edge.last, wrapped});
  }
  return result;
}

template <class Replace>
Expr* Exprs::rewrite(Expr* expr, Feature feature, Replace& replace, Rewritten& done) {
  if (!(expr->features & feature)) return expr;
  if (auto known = done.find(expr); known != done.end()) return known->second;
  work_.spend(Work::kNewObject);
  Expr* result = replace(expr);
  if (!result && expr->kind == Kind::Concat) {
    std::vector<Expr*> heads;  // Tails can be very long, so they get a loop.
    for (result = expr; result->kind == Kind::Concat && result->features & feature; result = result->tail()) {
      heads.push_back(rewrite(result->head(), feature, replace, done));
    }
    work_.spend(heads.size());
    result = rewrite(result, feature, replace, done);
    for (size_t at = heads.size(); at--;) result = concat(heads[at], result);
  } else if (!result) {
    std::vector<Expr*> parts;
    for (Expr* part : expr->parts) parts.push_back(rewrite(part, feature, replace, done));
    result = with_parts(expr, parts);
  }
  return done[expr] = result;
}

}  // namespace constrained
