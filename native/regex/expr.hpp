// Regular expressions over code points, run by Brzozowski derivatives.
//
// An expression is also an automaton's state: its edges lead to its derivatives, the expressions for what
// may follow each character. Expressions are hash-consed, so equal ones from different grammars share their
// edges and all that is cached on them. Edges are computed on first use; nothing is determinized up front.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>

#include "regex/source.hpp"
#include "support/intern.hpp"
#include "support/work.hpp"

namespace constrained {

inline constexpr uint32_t kUnbounded = UINT32_MAX;
inline constexpr char32_t kLastChar = 0x10FFFF, kFirstSurrogate = 0xD800, kLastSurrogate = 0xDFFF;
// No character. It closes a string in canonical JSON, where a quote mark may be part of the string.
inline constexpr char32_t kEndOfString = kLastChar + 2;

inline bool is_surrogate(char32_t code) { return code >= kFirstSurrogate && code <= kLastSurrogate; }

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
// The shortest escape for a character in a JSON string.
std::string json_escape(char32_t character);
// One form for all spellings of a well-formed JSON text; see seen_keys.cpp.
std::u32string canonical_json(std::u32string_view json);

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
  Substring,   // numbers: a source, and where the quote so far occurs in it
  OneOf,       // numbers: the same, for a source that lists texts
  Trie,        // a finite set of texts, with an edge for each next character
  JsonText,    // parts: a trie of canonical JSON; matches every spelling of its texts
  Exit,        // the end of a lexeme, beyond which its lookaheads read on
  Contest,     // parts: an open expression, and those whose longer match would take the text from it
  Leaving,     // parts: an open expression, and a guard; matches the texts after which that guard is left
};

enum class Liveness : uint8_t { Unknown, Alive, Dead };

// Flags for what lies somewhere inside an expression.
enum Feature : uint8_t {
  kAhead = 1,
  kBehind = 2,
  kAssertion = kAhead | kBehind,
  kLargeCount = 4,
  kExclusion = 8,  // the complement of a finite set
  kQuote = 16,
  kJsonSyntax = 32,  // canonical JSON that can be spelled in several ways
  kExit = 64,
};

struct Expr {
  Kind kind;
  bool nullable = false;
  bool has_edges = false;
  Liveness liveness = Liveness::Unknown;
  uint8_t features = 0;
  bool is_local = false;  // It lies in a format's heap. The derivatives of a shared expression are shared.
  uint16_t depth = 0;
  uint32_t id = 0;
  uint32_t min_length = 0, max_length = kUnbounded;  // Bounds, which need not be tight.
  uint32_t finish_within = kUnbounded;  // Any live state from here can end in so many characters.
  std::span<Expr* const> parts = {};
  std::span<const uint64_t> numbers = {};
  Edges edges = {};
  DfaState* dfa_state = nullptr;

  Expr* body() const { return parts[0]; }
  bool is_ascii_character() const {
    return kind == Kind::Table && max_length == 1 && edges.size() == 1 && edges[0].first == edges[0].last &&
           edges[0].last < 0x80;
  }
  bool has_given_edges() const { return kind == Kind::Table || kind == Kind::Trie; }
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

// A state of Substring or OneOf: the `length` characters so far occur at the places `first` to `end` of a
// source.
struct Occurrences {
  uint64_t source_address, first, end, length;

  static Occurrences of(const Expr* expr) {
    return {expr->numbers[0], expr->numbers[1], expr->numbers[2], expr->numbers[3]};
  }
  const Source& source() const { return *reinterpret_cast<const Source*>(source_address); }
};

// The intersection of a quote with a pattern and with bounds on the length.
struct BoundedQuote {
  Expr *quote, *pattern;
  uint32_t least, most;
};

// Makes expressions. Not thread-safe: the arena's lock guards it.
class Exprs {
 public:
  Exprs(Heaps& heaps, Work& work);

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
  // The same expression as one from another heap, with these copies of its parts and edges.
  Expr* copy(const Expr& original, std::vector<Expr*> parts, Edges edges);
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

  // lexemes.cpp. `before` is the character that lookbehinds see before the pattern.
  Expr* open(Expr* pattern, std::optional<char32_t> before);
  Expr* contest(Expr* own, Expr* rivals);
  // The guard if the lexeme ends here; `nothing()` if it can't.
  Expr* guard_at_exit(Expr* open);
  // Those after any text.
  std::span<Expr* const> guards_of(Expr* open);
  Expr* leaving(Expr* open, Expr* guard);

  // json_string.cpp
  Expr* json_string(Expr* value) { return concat(character('"'), json(Kind::JsonBody, scope(value))); }
  // What a JSON string's value must match; null if the expression is not one JSON string.
  Expr* json_value(Expr* expr);

  // seen_keys.cpp. The empty trie is `nothing()`. `is_json` says that the texts are canonical JSON.
  Expr* with_text(Expr* trie, std::u32string_view text, bool is_json);
  Expr* json_spellings(Expr* trie);

  // occurrences.cpp
  Expr* substrings(std::u32string text);
  // A choice among many texts, which costs no expression for each of their characters.
  Expr* one_of(std::vector<std::u32string> texts);

  // quote.cpp
  std::optional<BoundedQuote> as_quote(Expr* expr);
  // A text that finishes the quote, if there is one.
  std::optional<std::u32string_view> completion(const BoundedQuote& bounded, bool must_be_shortest);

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
  // Whether its exclusions take only whole texts, and so finitely many, out of the language.
  static bool excludes_few_texts(const Expr* expr);

 private:
  static constexpr uint32_t kSmallCount = 16;
  // Each value of a count is a state. Above this, too many to keep for other formats.
  static constexpr uint32_t kLargestSharedCount = 1024;
  using Rewritten = std::unordered_map<Expr*, Expr*>;

  static uint32_t sum(uint64_t a, uint64_t b) {
    return static_cast<uint32_t>(std::min<uint64_t>(a + b, kUnbounded));
  }
  static uint32_t product(uint64_t a, uint64_t b) { return sum(a * b, 0); }
  static uint32_t less_one(uint32_t count) { return count == kUnbounded || count == 0 ? count : count - 1; }

  Expr* intern(const Expr& draft);
  bool stays_matched(const Expr* expr);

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

  EdgeList contest_edges(Expr* own, Expr* rivals);
  Expr* residue(Expr* open);
  Expr* longer_matches(Expr* open);
  Expr* normal_guard(Expr* guard);

  Expr* json(Kind kind, Expr* value);
  Expr* hex(uint64_t digits, Edges by_unit);
  EdgeList json_body_edges(Expr* value);
  EdgeList json_escape_edges(Expr* value);
  EdgeList json_hex_edges(Expr* expr);
  EdgeList value_edges(Expr* value);

  Expr* trie_node(bool is_end, Edges edges, bool is_json);
  EdgeList json_text_edges(Expr* expr);

  const Source* keep(std::shared_ptr<const Source> source);
  Expr* occurring(const Occurrences& all);
  EdgeList occurrence_edges(const Occurrences& all);

  EdgeList multiple_edges(Expr* expr);
  bool search(Expr* start);

  // Rebuilds the parts that hold a feature, from the top down; `replace` returns null to go deeper.
  template <class Replace>
  Expr* rewrite(Expr* expr, Feature feature, Replace& replace, Rewritten& done);
  Expr* with_parts(Expr* expr, std::span<Expr* const> parts);

  Heaps& heaps_;
  Work& work_;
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
