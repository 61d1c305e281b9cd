#include "bindings/ir_reader.hpp"

namespace nb = nanobind;

namespace constrained {
namespace {

constexpr int kMaxDepth = 1500;
constexpr size_t kFewRanges = 16, kManyTexts = 128, kManyExcludedTexts = 2;
constexpr uint32_t kMaxClauses = 2000, kMaxDigits = 2000;  // Searches recurse or loop this far.
constexpr uint64_t kMaxModulus = uint64_t{1} << 60;

enum class Class {
  Text,
  Chars,
  Sequence,
  Choice,
  Repeat,
  Terminal,
  Intersection,
  Complement,
  Shortest,
  Substrings,
  Ahead,
  Behind,
  JsonString,
  Multiple,
  Rule,
  Token,
  Capture,
  Sealed,
  Members,
  Lexed,
  Lexeme,
  Embedded,
};
constexpr std::array<std::string_view, 22> kClassNames = {
    "Text",     "Chars",      "Sequence", "Choice", "Repeat",     "Terminal", "Intersection", "Complement",
    "Shortest", "Substrings", "Ahead",    "Behind", "JsonString", "Multiple", "Rule",         "Token",
    "Capture",  "Sealed",     "Members",  "Lexed",  "Lexeme",     "Embedded",
};

Class class_of(nb::handle node) {
  static std::array<PyTypeObject*, kClassNames.size()> types = {};  // Those met so far, kept alive.
  PyTypeObject* type = Py_TYPE(node.ptr());
  if (auto known = std::ranges::find(types, type); known != types.end())
    return static_cast<Class>(known - types.begin());
  size_t at = std::ranges::find(kClassNames, std::string_view(type->tp_name)) - kClassNames.begin();
  if (at == kClassNames.size()) throw nb::type_error("expected a node of the IR");
  types[at] = type;
  Py_INCREF(type);
  return static_cast<Class>(at);
}

template <size_t N>
struct Name {
  constexpr Name(const char (&name)[N]) { std::copy_n(name, N, text); }
  char text[N];
};

// The node keeps its field alive. Each name becomes a Python string only once.
template <Name name>
nb::handle field(nb::handle node) {
  static const nb::handle key = PyUnicode_InternFromString(name.text);
  return nb::getattr(node, key).ptr();
}

nb::tuple tuple(nb::handle value) {
  if (!nb::isinstance<nb::tuple>(value)) throw nb::type_error("expected a tuple");
  return nb::borrow<nb::tuple>(value);
}

bool flag(nb::handle value) {
  if (!nb::isinstance<nb::bool_>(value)) throw nb::type_error("expected a bool");
  return value.ptr() == Py_True;
}

uint64_t number(nb::handle value, uint64_t below) {
  uint64_t result = 0;
  if (!nb::try_cast(value, result) || result >= below)
    throw nb::value_error("a number in the IR is out of range");
  return result;
}

uint32_t count(nb::handle value, uint32_t below = kUnbounded) {
  return value.is_none() && below == kUnbounded ? kUnbounded : static_cast<uint32_t>(number(value, below));
}

std::u32string code_points(nb::handle text, Work& work) {
  if (!PyUnicode_Check(text.ptr())) throw nb::type_error("expected a str");
  work.spend(static_cast<uint64_t>(PyUnicode_GET_LENGTH(text.ptr())));
  std::u32string points(static_cast<size_t>(PyUnicode_GET_LENGTH(text.ptr())), 0);
  for (size_t at = 0; at < points.size(); ++at)
    points[at] = PyUnicode_READ_CHAR(text.ptr(), static_cast<Py_ssize_t>(at));
  return points;
}

MembersSpec::Clauses clauses(nb::handle numbers) {
  MembersSpec::Clauses result;
  for (nb::handle clause : tuple(numbers)) result.push_back(count(clause, kMaxClauses));
  return result;
}

}  // namespace

Expr* ExprReader::read(nb::handle node, int depth) {
  if (depth > kMaxDepth) throw LimitExceeded("a regular expression is nested too deeply", "nesting");
  if (Py_REFCNT(node.ptr()) == 1) return convert(node, depth + 1);  // It has no other parent.
  if (auto known = done_.find(node.ptr()); known != done_.end()) return known->second;
  Expr* expr = convert(node, depth + 1);
  return done_[node.ptr()] = expr;
}

Expr* ExprReader::convert(nb::handle node, int depth) {
  auto body = [&] { return read(field<"body">(node), depth); };
  auto parts = [&] {
    std::vector<Expr*> all;
    for (nb::handle part : tuple(field<"parts">(node))) all.push_back(read(part, depth));
    return all;
  };
  switch (class_of(node)) {
    case Class::Text:
      return exprs_.text(code_points(field<"text">(node), exprs_.work()));
    case Class::Chars: {
      nb::tuple ranges = tuple(field<"ranges">(node));
      // A class such as \w has hundreds of ranges, and all its uses share one tuple of them.
      bool is_large = ranges.size() > kFewRanges;
      if (auto known = is_large ? classes_.find(ranges.ptr()) : classes_.end(); known != classes_.end())
        return known->second;
      EdgeList edges;
      for (nb::handle range : ranges) {
        nb::tuple ends = tuple(range);
        if (ends.size() != 2) throw nb::value_error("a range has two ends");
        Edge edge{count(ends[0], kLastChar + 1), count(ends[1], kLastChar + 1), exprs_.empty()};
        if (edge.first > edge.last || (!edges.empty() && edge.first <= edges.back().last) ||
            (edge.first <= kLastSurrogate && edge.last >= kFirstSurrogate)) {
          throw nb::value_error("ranges must be ascending, disjoint and free of surrogates");
        }
        append(edges, edge);
      }
      Expr* table = exprs_.table(edges);
      return is_large ? classes_[ranges.ptr()] = table : table;
    }
    case Class::Sequence: {
      std::vector<Expr*> all = parts();
      Expr* rest = exprs_.empty();
      for (Expr* part : all | std::views::reverse) rest = exprs_.concat(part, rest);
      return rest;
    }
    case Class::Choice:
      return choice(node, kManyTexts, depth);
    case Class::Repeat:
      return exprs_.repeat(body(), count(field<"least">(node)), count(field<"most">(node)));
    case Class::Terminal:
      return exprs_.scope(body());
    case Class::Intersection:
      return exprs_.intersect(parts());
    case Class::Complement:
      // "Any key but these" is seldom the same in two schemas.
      if (nb::handle excluded = field<"body">(node); class_of(excluded) == Class::Choice)
        return exprs_.complement(choice(excluded, kManyExcludedTexts, depth + 1));
      return exprs_.complement(body());
    case Class::Shortest:
      return exprs_.shortest(body());
    case Class::Substrings:
      return exprs_.substrings(code_points(field<"text">(node), exprs_.work()));
    case Class::Ahead:
      return exprs_.ahead(body());
    case Class::Behind:
      return exprs_.behind(body());
    case Class::JsonString:
      return exprs_.json_string(body());
    case Class::Multiple: {
      uint64_t modulus = number(field<"modulus">(node), kMaxModulus);
      return exprs_.multiple(
          {modulus, number(field<"remainder">(node), modulus), number(field<"least">(node), kMaxDigits),
           number(field<"most">(node), kMaxDigits), number(field<"scale">(node), kMaxDigits),
           number(field<"places">(node), kMaxDigits)});
    }
    case Class::Capture:
    case Class::Sealed:
      return body();
    default:
      throw nb::type_error("a regular node features one of the parser's nodes");
  }
}

// With this many texts or more, they become one sorted list, which other formats do not share.
Expr* ExprReader::choice(nb::handle node, size_t many_texts, int depth) {
  const nb::tuple parts = tuple(field<"parts">(node));
  auto is_text = [](nb::handle part) { return class_of(part) == Class::Text; };
  size_t text_count = 0;
  for (size_t at = 0; parts.size() >= many_texts && at < parts.size(); ++at) text_count += is_text(parts[at]);
  std::vector<Expr*> all;
  std::vector<std::u32string> texts;
  for (nb::handle part : parts) {
    if (text_count >= many_texts && is_text(part)) {
      texts.push_back(code_points(field<"text">(part), exprs_.work()));
    } else {
      all.push_back(read(part, depth));
    }
  }
  if (!texts.empty()) all.push_back(exprs_.one_of(std::move(texts)));
  return exprs_.alt(all);
}

Node* GrammarReader::read(nb::handle root) {
  Node* start = node_for(root);
  for (size_t at = 0; at < undefined_.size(); ++at) {
    is_lexed_ = undefined_[at].is_lexed;
    define(undefined_[at].node, undefined_[at].source);
  }
  return start;
}

std::vector<Node*> GrammarReader::read_symbols(const nb::tuple& symbols) {
  std::vector<Node*> nodes;
  for (nb::handle source : symbols) {
    const bool is_lexeme = class_of(source) == Class::Lexeme;
    nodes.push_back(is_lexeme ? lexeme(source) : grammar_.declare());
    if (!is_lexeme) define_edge(nodes.back(), source, grammar_.end());
  }
  return nodes;
}

Node* GrammarReader::node_for(nb::handle source) {
  Node*& node = known_[is_lexed_][source.ptr()];
  if (node) return node;
  const Class kind = class_of(source);
  auto require = [](bool is_right) {
    if (!is_right) throw nb::type_error("a lexed region's leaves are lexemes and embedded parts");
  };
  switch (kind) {
    case Class::Lexeme:
      require(is_lexed_);
      return node = lexeme(source);
    case Class::Members:
    case Class::Lexed:
    case Class::Embedded:
      require(is_lexed_ == (kind == Class::Embedded));
      [[fallthrough]];
    case Class::Sequence:
    case Class::Choice:
    case Class::Repeat:
    case Class::Rule:
    case Class::Capture:
    case Class::Sealed:
      node = grammar_.declare();
      undefined_.push_back({node, source, is_lexed_});
      return node;
    case Class::Token:
      require(!is_lexed_);
      return node = grammar_.special_token(count(field<"id">(source), TokenIndex::kMaxSize));
    default:
      node = grammar_.terminal(exprs_.read(source));
      require(!is_lexed_ || node == grammar_.end());
      return node;
  }
}

void GrammarReader::define(Node* node, nb::handle source) {
  switch (class_of(source)) {
    case Class::Sequence: {
      nb::tuple parts = tuple(field<"parts">(source));
      for (size_t at = 0;; ++at) {
        Node* head = at < parts.size() ? node_for(parts[at]) : nullptr;
        bool is_last = at + 2 >= parts.size();
        Node* tail = !is_last                ? grammar_.declare()
                     : at + 1 < parts.size() ? node_for(parts[at + 1])
                                             : grammar_.end();
        grammar_.define_rule(node, std::array{Arc{head, tail}});
        if (is_last) return;
        node = tail;
      }
    }
    case Class::Choice: {
      std::vector<Arc> arcs;
      for (nb::handle part : tuple(field<"parts">(source))) arcs.push_back({nullptr, node_for(part)});
      return grammar_.define_rule(node, arcs);
    }
    case Class::Repeat:
      return grammar_.define_repeat(node, node_for(field<"body">(source)), count(field<"least">(source)),
                                    count(field<"most">(source)));
    case Class::Members:
      return grammar_.members().define(node, members(source));
    case Class::Embedded:
      is_lexed_ = false;
      return define_edge(node, source, node_for(field<"body">(source)));
    case Class::Lexed: {
      is_lexed_ = true;
      Node* whole = grammar_.declare();
      grammar_.define_rule(whole, std::array{Arc{node_for(field<"body">(source)), grammar_.leave()}});
      return define_edge(node, source, whole);
    }
    default:
      return grammar_.define_rule(node, std::array{Arc{nullptr, node_for(field<"body">(source))}});
  }
}

void GrammarReader::define_edge(Node* node, nb::handle source, Node* body) {
  const Node::Kind kind = class_of(source) == Class::Lexed ? Node::kLexed : Node::kEmbedded;
  grammar_.define_edge(node, kind, body, gap(field<"gap">(source)));
}

// Each use of a terminal is a lexeme of its own in the IR. Equal ones become one node, and so one item.
Node* GrammarReader::lexeme(nb::handle source) {
  nb::handle own_gap = field<"gap">(source);
  const Lexeme read{contest(source), own_gap.is_none() ? nullptr : gap(own_gap)};
  Node*& node = lexemes_[{read.contest, read.gap}];
  if (!node) grammar_.lexer().define(node = grammar_.declare(), read);
  return node;
}

Contest GrammarReader::contest(nb::handle lexeme) {
  return {exprs_.read_open(field<"pattern">(lexeme)), exprs_.read_open(field<"rivals">(lexeme)),
          exprs_.read(field<"excluded">(lexeme))};
}

const Gap* GrammarReader::gap(nb::handle source) {
  if (auto known = gaps_.find(source.ptr()); known != gaps_.end()) return known->second;
  std::vector<Node*> ignored;
  for (nb::handle each : tuple(field<"ignored">(source))) {
    if (!field<"gap">(each).is_none()) throw nb::value_error("an ignored lexeme has no gap of its own");
    ignored.push_back(lexeme(each));
  }
  std::vector<Expr*> classes;
  for (nb::handle characters : tuple(field<"classes">(source))) {
    const Expr* table = classes.emplace_back(exprs_.read(characters));
    if (table->kind != Kind::Table || table->max_length != 1) throw nb::type_error("expected a class");
  }
  std::vector<Gap::Exception> exceptions;
  for (nb::handle each : tuple(field<"exceptions">(source))) {
    const nb::tuple pair = nb::borrow<nb::tuple>(tuple(each));
    if (pair.size() != 2) throw nb::type_error("expected a pair of lexemes");
    exceptions.emplace_back(contest(pair[0]), contest(pair[1]));
  }
  return gaps_[source.ptr()] = grammar_.lexer().gap(ignored, classes, exceptions);
}

MembersSpec GrammarReader::members(nb::handle source) {
  MembersSpec spec{};
  for (nb::handle slot : tuple(field<"slots">(source))) {
    spec.slots.push_back({node_for(field<"key">(slot)), options(slot), flag(field<"required">(slot)),
                          clauses(field<"absence_satisfies">(slot))});
  }
  for (nb::handle extra : tuple(field<"extras">(source))) {
    Expr* key = exprs_.read(field<"key">(extra));
    if (key->nullable) throw nb::value_error("an extra's key must not be empty");
    spec.extras.push_back({grammar_.terminal(key), options(extra), count(field<"capacity">(extra))});
  }
  spec.separator = node_for(field<"separator">(source));
  spec.ordered = count(field<"ordered">(source), static_cast<uint32_t>(spec.slots.size() + 1));
  spec.least = count(field<"least">(source));
  spec.most = count(field<"most">(source));
  spec.clauses = count(field<"clauses">(source), kMaxClauses + 1);
  return spec;
}

std::vector<MembersSpec::Option> GrammarReader::options(nb::handle member) {
  std::vector<MembersSpec::Option> result;
  for (nb::handle option : tuple(field<"options">(member))) {
    result.push_back({node_for(field<"body">(option)), clauses(field<"satisfies">(option))});
  }
  return result;
}

}  // namespace constrained
