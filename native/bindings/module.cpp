// The module constrained._native; its stub is constrained/_native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/bitmask_view.hpp"
#include "bindings/interpreter.hpp"
#include "bindings/ir_reader.hpp"
#include "bindings/same_state.hpp"
#include "bindings/token_index.hpp"
#include "budget/budget.hpp"
#include "support/share_rows.hpp"

namespace nb = nanobind;
using namespace constrained;

namespace {

// A state keeps its parser alive, and the parser its arena.
struct StateHandle {
  std::shared_ptr<Parser> parser;
  const State* state;
};

struct BudgetHandle {
  std::shared_ptr<Budget> budget;
  BudgetedState at;

  std::optional<BudgetHandle> moved(std::optional<BudgetedState> next) const {
    return next ? std::optional(BudgetHandle{budget, *next}) : std::nullopt;
  }
};

// A vocabulary's current arena. Past the capacity, new grammars get a fresh one; the old one goes with
// the last of its states.
struct Cache {
  std::shared_ptr<Arena> arena;

  const std::shared_ptr<Arena>& within(size_t capacity) {
    if (arena->pool.bytes() > capacity) arena = std::make_shared<Arena>(arena->index);
    return arena;
  }
};

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

std::optional<StateHandle> compile(Cache& cache, nb::handle grammar, uint64_t work, uint64_t bytes,
                                   size_t capacity) {
  auto parser = std::make_shared<Parser>(cache.within(capacity), work, bytes);
  auto locked = parser->lock();
  const State* start = parser->start(GrammarReader(cache.arena->exprs, parser->grammar()).read(grammar));
  return start ? std::optional(StateHandle{parser, start}) : std::nullopt;
}

uint64_t count_texts(Cache& cache, nb::handle regular, uint32_t ceiling, uint64_t work, size_t capacity) {
  Allowance allowance{work};
  Arena::Lock locked(*cache.within(capacity), allowance);
  return cache.arena->exprs.count_texts(ExprReader(cache.arena->exprs).read(regular), ceiling);
}

using Automaton = std::vector<std::pair<bool, std::vector<std::tuple<uint32_t, uint32_t, size_t>>>>;

std::optional<Automaton> automaton(Cache& cache, nb::handle regular, size_t max_states, uint64_t work,
                                   size_t capacity) {
  Allowance allowance{work};
  Arena::Lock locked(*cache.within(capacity), allowance);
  Exprs& exprs = cache.arena->exprs;
  std::vector<Expr*> states{ExprReader(exprs).read(regular)};
  std::unordered_map<Expr*, size_t> numbers{{states[0], 0}};
  Automaton result;
  if (!exprs.alive(states[0])) return result;
  while (result.size() < states.size()) {
    if (states.size() > max_states) return std::nullopt;
    Expr* state = states[result.size()];
    auto& edges = result.emplace_back(state->nullable, Automaton::value_type::second_type()).second;
    for (const Edge& edge : exprs.live_edges(state)) {
      auto [entry, is_new] = numbers.emplace(edge.target, states.size());
      if (is_new) states.push_back(edge.target);
      edges.emplace_back(edge.first, edge.last, entry->second);
    }
  }
  return result;
}

nb::object moved(nb::pointer_and_handle<StateHandle> self, const State* next) {
  if (!next) return nb::none();
  return next == self.p->state ? nb::borrow(self.h) : nb::cast(StateHandle{self.p->parser, next});
}

TokenId token_id(nb::handle token) {
  Py_ssize_t id = PyNumber_AsSsize_t(token.ptr(), nullptr);  // A huge one is clipped.
  if (id == -1 && PyErr_Occurred()) throw nb::python_error();
  return id < 0 || static_cast<size_t>(id) >= kNoToken ? kNoToken : static_cast<TokenId>(id);
}

nb::object after_token(nb::pointer_and_handle<StateHandle> self, nb::handle token) {
  return moved(self, self.p->parser->after_token(self.p->state, token_id(token)));
}

// The tokens that a way to finish takes, if one was found; and the state under the budget, if it fits.
std::pair<std::optional<uint32_t>, std::optional<BudgetHandle>> with_budget(const StateHandle& self,
                                                                            uint32_t tokens) {
  if (tokens > Budget::kMostTokens) throw nb::value_error("the budget is too large");
  auto locked = self.parser->lock();
  auto budget = std::make_shared<Budget>(self.parser, tokens);
  const Witness* witness = budget->first_witness(self.state);
  if (witness->tokens == Witness::kUnspellable) return {};
  if (witness->tokens > tokens) return {witness->tokens, std::nullopt};
  return {witness->tokens,
          BudgetHandle{budget, {self.state, tokens, witness, !tokens && !self.state->items.empty()}}};
}

std::vector<size_t> ends(const StateHandle& self,
                         nb::ndarray<const int32_t, nb::ndim<1>, nb::c_contig> symbols, size_t start) {
  if (start > symbols.size()) throw nb::index_error("the start lies past the symbols");
  std::vector<size_t> found =
      self.parser->ends(self.state, std::span(symbols.data(), symbols.size()).subspan(start));
  for (size_t& end : found) end += start;
  return found;
}

std::vector<size_t> fill_bitmasks(std::vector<std::optional<StateHandle>> states, nb::handle bitmask) {
  size_t words = 0;
  for (const auto& handle : states) words = std::max(words, handle ? handle->parser->index().words() : 0);
  BitmaskView rows(bitmask, states.size(), words);
  WithoutGil released;
  std::vector<char> is_empty(states.size());
  share_rows(states.size(), words * sizeof(uint32_t), [&](size_t at) {
    if (!states[at]) {
      std::ranges::fill(rows.row(at), UINT32_MAX);
    } else if (!states[at]->parser->fill(states[at]->state, rows.row(at))) {
      is_empty[at] = true;
    }
  });
  std::vector<size_t> empty;
  for (size_t at = 0; at < states.size(); ++at) {
    if (is_empty[at]) empty.push_back(at);
  }
  return empty;
}

void translate_errors(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const LimitExceeded& exceeded) {
    nb::object kind = nb::module_::import_("constrained.errors").attr("LimitError");
    PyErr_SetObject(kind.ptr(), kind(exceeded.what(), nb::arg("limit") = exceeded.limit).ptr());
  }
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // Caches hold states until the interpreter ends.
  nb::register_exception_translator(translate_errors);
  join_interpreter();

  bind_token_index(module);

  using Self = nb::pointer_and_handle<StateHandle>;
  nb::class_<StateHandle>(module, "State")
      .def_prop_ro("can_stop", [](const StateHandle& self) { return self.state->can_stop; })
      .def_prop_ro("can_continue", [](const StateHandle& self) { return !self.state->items.empty(); })
      .def("after_token", after_token)
      .def("after_bytes",
           [](Self self, nb::bytes data) {
             return moved(self, self.p->parser->after_bytes(self.p->state, view(data)));
           })
      .def("stopped", [](Self self) { return moved(self, self.p->parser->stopped()); })
      .def("fill_bitmask",
           [](const StateHandle& self, nb::handle row) {
             return self.parser->fill(self.state, BitmaskView(row, 1, self.parser->index().words()).row(0));
           })
      .def("next_bytes",
           [](const StateHandle& self) { return to_bytes(self.parser->next_bytes(self.state)); })
      .def("forced_bytes",
           [](const StateHandle& self) { return to_bytes(self.parser->forced_bytes(self.state)); })
      .def("ends", ends)
      .def("same_as", same_state<StateHandle>)
      .def("with_budget", with_budget);

  using Budgeted = const BudgetHandle&;
  nb::class_<BudgetHandle>(module, "BudgetedState")
      .def_prop_ro("tokens_left", [](Budgeted self) { return self.at.left; })
      .def_prop_ro("was_forced", [](Budgeted self) { return self.at.was_forced; })
      .def_prop_ro("unbudgeted",
                   [](Budgeted self) { return StateHandle{self.budget->parser(), self.at.state}; })
      .def_prop_ro("can_stop", [](Budgeted self) { return self.at.state->can_stop; })
      .def_prop_ro("can_continue",
                   [](Budgeted self) { return self.at.left && !self.at.state->items.empty(); })
      .def("after_token",
           [](Budgeted self, nb::handle token) {
             return self.moved(self.budget->after_token(self.at, token_id(token)));
           })
      .def("after_bytes",
           [](Budgeted self, nb::bytes data) {
             return self.moved(self.budget->after_bytes(self.at, view(data)));
           })
      .def("stopped", [](Budgeted self) { return self.moved(self.budget->stopped(self.at)); })
      .def("fill_bitmask",
           [](Budgeted self, nb::handle row) {
             return self.budget->fill(self.at,
                                      BitmaskView(row, 1, self.budget->parser()->index().words()).row(0));
           })
      .def("next_bytes",
           [](Budgeted self) { return to_bytes(self.budget->parser()->next_bytes(self.at.state)); })
      .def("forced_bytes",
           [](Budgeted self) { return to_bytes(self.budget->parser()->forced_bytes(self.at.state)); });

  nb::class_<Cache>(module, "Cache")
      .def("__init__",
           [](Cache* self, const SharedIndex& shared) {
             new (self) Cache{std::make_shared<Arena>(shared.index)};
           })
      .def_prop_ro("size_in_bytes", [](const Cache& self) { return self.arena->pool.bytes(); })
      .def("compile", compile)
      .def("count_texts", count_texts)
      .def("automaton", automaton);

  module.def("fill_bitmasks", fill_bitmasks);
}
