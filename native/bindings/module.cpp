// The module constrained._native; its stub is constrained/_native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/automaton.hpp"
#include "bindings/interpreter.hpp"
#include "bindings/ir_reader.hpp"
#include "bindings/lexer_table.hpp"
#include "bindings/state.hpp"
#include "bindings/token_index.hpp"

namespace nb = nanobind;
using namespace constrained;

namespace {

struct CacheHandle {
  std::shared_ptr<Cache> cache;
};

std::optional<Handle> compile(CacheHandle& self, nb::handle grammar, uint64_t work, uint64_t bytes,
                              size_t capacity) {
  self.cache->arena_within(capacity);
  auto format = std::make_shared<Format>(self.cache, work, bytes);
  Parser& parser = format->parser();
  const State* start;
  {
    auto locked = parser.lock();
    start = parser.start(GrammarReader(parser.arena().exprs, parser.grammar()).read(grammar));
  }
  format->mark_live();
  if (!start) return std::nullopt;
  return Handle(format, {start});
}

// Asks a question about a regular node, with a local heap that lasts as long as the call.
auto ask(CacheHandle& self, nb::handle regular, uint64_t work, size_t capacity, auto question) {
  std::shared_ptr<Arena> arena = self.cache->arena_within(capacity);
  Heap heap;
  Allowance allowance{heap, work};
  Arena::Lock locked(*arena, allowance);
  return question(arena->exprs, ExprReader(arena->exprs).read(regular));
}

uint64_t count_texts(CacheHandle& self, nb::handle regular, uint32_t ceiling, uint64_t work,
                     size_t capacity) {
  return ask(self, regular, work, capacity,
             [&](Exprs& exprs, Expr* expr) { return exprs.count_texts(expr, ceiling); });
}

std::optional<Automaton> automaton(CacheHandle& self, nb::handle regular, size_t max_states, uint64_t work,
                                   size_t capacity) {
  return ask(self, regular, work, capacity,
             [&](Exprs& exprs, Expr* expr) { return automaton_of(exprs, expr, max_states); });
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

  bind_state(module);
  bind_lexer_table(module);

  nb::class_<CacheHandle>(module, "Cache")
      .def("__init__",
           [](CacheHandle* self, const SharedIndex& shared) {
             new (self) CacheHandle{std::make_shared<Cache>(shared.index)};
           })
      .def_prop_ro("size_in_bytes", [](const CacheHandle& self) { return self.cache->arena()->bytes(); })
      .def("compile", compile)
      .def("count_texts", count_texts)
      .def("automaton", automaton);

  module.def("force_collections",
             [](uint32_t interval) { return std::exchange(Cache::forced_interval, interval); });
}
