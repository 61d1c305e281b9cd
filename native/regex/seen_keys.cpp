// Sets of JSON texts that have been seen, for objects and sets whose keys must differ.
//
// A set is a persistent trie whose nodes are expressions. Adding a text copies one path, so a set costs what
// it holds, and the derivatives of all other branches stay cached.
//
// Texts are stored in a canonical form: without blanks, with escapes decoded, and with kEndOfString for each
// closing quote. `json_spellings` turns such a trie into the expression for every way to write its texts.
#include "regex/expr.hpp"

namespace constrained {
namespace {

constexpr std::u32string_view kBlanks = U"\t\n\r ", kMarks = U"\"[]{},:";

}  // namespace

std::u32string canonical_json(std::u32string_view json) {
  std::u32string text;
  while (!json.empty()) {
    if (json[0] == '"') {
      text += U'"' + take_json_string(json) + kEndOfString;
      continue;
    }
    if (kBlanks.find(json[0]) == kBlanks.npos) text += json[0];
    json.remove_prefix(1);
  }
  return text;
}

Expr* Exprs::with_text(Expr* trie, std::u32string_view text, bool is_json) {
  std::vector<Expr*> path{trie};
  for (char32_t character : text) {
    Expr* child = target_of(path.back()->edges, character);
    path.push_back(child ? child : nothing_);
  }
  Expr* result = trie_node(true, path.back()->edges, is_json);
  EdgeList edges;
  for (size_t at = text.size(); at--;) {
    edges.assign(path[at]->edges.begin(), path[at]->edges.end());
    auto edge = std::ranges::lower_bound(edges, text[at], {}, &Edge::first);
    if (path[at + 1] == nothing_) edge = edges.insert(edge, {text[at], text[at], nullptr});
    edge->target = result;
    result = trie_node(path[at]->nullable, edges, is_json);
  }
  return result;
}

Expr* Exprs::trie_node(bool is_end, Edges edges, bool is_json) {
  if (edges.empty()) return empty_;
  Expr draft{.kind = Kind::Trie,
             .nullable = is_end,
             .has_edges = true,
             .liveness = Liveness::Alive,
             .is_local = true,
             .max_length = 0,
             .edges = edges};
  for (const Edge& edge : edges) {
    bool is_syntax = is_json && (edge.first == kEndOfString || kMarks.find(edge.first) != kMarks.npos);
    draft.features |= edge.target->features | (is_syntax ? kJsonSyntax : 0);
    draft.max_length = std::max(draft.max_length, is_syntax ? kUnbounded : sum(edge.target->max_length, 1));
  }
  return intern(draft);
}

Expr* Exprs::json_spellings(Expr* trie) {
  if (!(trie->features & kJsonSyntax)) return trie;  // A number has one spelling.
  return intern({.kind = Kind::JsonText,
                 .nullable = trie->nullable,
                 .liveness = Liveness::Alive,
                 .features = kJsonSyntax,
                 .parts = {&trie, 1}});
}

// Blanks are taken anywhere outside strings. That is more than JSON allows, but these are texts to exclude.
EdgeList Exprs::json_text_edges(Expr* expr) {
  EdgeList result;
  for (char32_t blank : kBlanks) result.push_back({blank, blank, expr});
  for (auto [character, _, rest] : expr->body()->edges)
    result.push_back(
        {character, character, character == '"' ? json(Kind::JsonBody, rest) : json_spellings(rest)});
  return united(std::move(result));
}

}  // namespace constrained
