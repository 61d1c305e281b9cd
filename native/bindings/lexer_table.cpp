#include "bindings/lexer_table.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/automaton.hpp"
#include "bindings/ir_reader.hpp"
#include "bindings/token_index.hpp"
#include "parser/parser.hpp"

namespace nb = nanobind;

namespace constrained {
namespace {

// Symbols (the lexemes and edges of a region) and lexer states go by number. It has an arena of its own,
// which holds no more than their automata and is never collected.
class LexerTable {
 public:
  LexerTable(const SharedIndex& shared, const nb::tuple& symbols, uint64_t work, uint64_t bytes)
      : parser_(std::make_shared<Arena>(shared.index), work, bytes) {
    auto locked = parser_.lock();
    symbols_ = GrammarReader(parser_.arena().exprs, parser_.grammar()).read_symbols(symbols);
  }

  size_t start(size_t edge) {
    auto locked = parser_.lock();
    if (symbols_.at(edge)->kind == Node::kLexeme) throw nb::type_error("expected the edge of a region");
    return number(lexer().start(symbols_[edge]->lexical.gap));
  }

  bool may_end(size_t state) const { return states_.at(state)->guard->nullable; }

  // Each (lexeme, end, next state) for the text from `start` on. With `peeks`, an end is left out if its
  // guard refuses the next byte. A lexeme that could go on after the text also has an end beyond it.
  std::vector<std::tuple<size_t, size_t, size_t>> scan(size_t state, const std::vector<size_t>& lexemes,
                                                       const nb::bytes& data, size_t start, bool peeks) {
    auto locked = parser_.lock();
    Dfa& dfa = parser_.arena().dfa;
    const std::string_view text = view(data);
    std::vector<std::tuple<size_t, size_t, size_t>> found;
    for (size_t lexeme : lexemes) {
      for (auto [terminal, to] : variants(state, lexeme)) {
        DfaState* at = terminal->dfa_state ? terminal->dfa_state : dfa.of(parser_.arena().exprs.empty());
        for (size_t end = start; at; ++end) {
          const bool is_last = end >= text.size();
          const auto next = static_cast<uint8_t>(is_last ? 0 : text[end]);
          if (at->accepting && (is_last || !peeks || dfa.after(dfa.of(to->guard), next)))
            found.emplace_back(lexeme, end, number(to));
          if (is_last && !dfa.transitions(at).ranges.empty()) found.emplace_back(lexeme, end + 1, number(to));
          at = is_last ? nullptr : dfa.after(at, next);
        }
      }
    }
    return found;
  }

  // Each variant as a number that equal texts share, with the next state.
  std::vector<std::pair<size_t, size_t>> moves(size_t state, size_t lexeme) {
    auto locked = parser_.lock();
    std::vector<std::pair<size_t, size_t>> found;
    for (auto [terminal, to] : variants(state, lexeme))
      found.emplace_back(numbered(terminals_, terminal), number(to));
    return found;
  }

  std::optional<Automaton> automaton(size_t variant, size_t max_states) {
    auto locked = parser_.lock();
    Exprs& exprs = parser_.arena().exprs;
    const DfaState* dfa_state = terminals_.at(variant)->dfa_state;
    return automaton_of(exprs, dfa_state ? dfa_state->expr : exprs.empty(), max_states);
  }

 private:
  template <class T>
  size_t numbered(std::vector<T*>& all, T* item) {
    auto [entry, is_new] = numbers_.emplace(item, all.size());
    if (is_new) all.push_back(item);
    return entry->second;
  }

  LexerLayer& lexer() { return parser_.grammar().lexer(); }
  size_t number(const LexerState* state) { return numbered(states_, state); }

  std::span<const Variant> variants(size_t state, size_t lexeme) {
    if (symbols_.at(lexeme)->kind != Node::kLexeme) throw nb::type_error("expected a lexeme");
    return lexer().variants(symbols_[lexeme], states_.at(state));
  }

  Parser parser_;
  std::vector<Node*> symbols_, terminals_;
  std::vector<const LexerState*> states_;
  std::unordered_map<const void*, size_t> numbers_;
};

}  // namespace

void bind_lexer_table(nb::module_& module) {
  nb::class_<LexerTable>(module, "LexerTable")
      .def(nb::init<const SharedIndex&, const nb::tuple&, uint64_t, uint64_t>())
      .def("start", &LexerTable::start)
      .def("may_end", &LexerTable::may_end)
      .def("scan", &LexerTable::scan)
      .def("moves", &LexerTable::moves)
      .def("automaton", &LexerTable::automaton);
}

}  // namespace constrained
