#include "bindings/state.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings/bitmask_view.hpp"
#include "bindings/interpreter.hpp"
#include "bindings/token_index.hpp"
#include "support/share_rows.hpp"

namespace nb = nanobind;

namespace constrained {
namespace {

using Self = nb::pointer_and_handle<Handle>;

// A long text is taken in pieces, between which memory can be collected.
constexpr size_t kPiece = 256;

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::object moved(Self self, const std::optional<Position>& next) {
  if (!next) return nb::none();
  return *next == self.p->at ? nb::borrow(self.h) : nb::cast(Handle(self.p->format(), *next));
}

TokenId token_id(nb::handle token) {
  Py_ssize_t id = PyNumber_AsSsize_t(token.ptr(), nullptr);  // A huge one is clipped.
  if (id == -1 && PyErr_Occurred()) throw nb::python_error();
  return id < 0 || static_cast<size_t>(id) >= kNoToken ? kNoToken : static_cast<TokenId>(id);
}

nb::object after_token(Self self, nb::handle number) {
  const TokenId token = token_id(number);
  Format& format = *self.p->format();
  const Position& at = self.p->at;
  return moved(self, format.run([&]() -> std::optional<Position> {
    if (at.has_budget()) return format.budget().after_token(at, token);
    const State* state = format.parser().after_token(at.state, token);
    return state ? std::optional(Position{state}) : std::nullopt;
  }));
}

nb::object after_bytes(Self self, const nb::bytes& data) {
  const std::string_view bytes = view(data);
  Format& format = *self.p->format();
  Handle cursor(self.p->format(), {self.p->at.state});
  for (size_t first = 0; first < bytes.size(); first += kPiece) {
    const State* next =
        format.run([&] { return format.parser().after_bytes(cursor.at.state, bytes.substr(first, kPiece)); });
    if (!next) return nb::none();
    cursor.at.state = next;
  }
  if (bytes.empty()) return nb::borrow(self.h);
  if (!self.p->at.has_budget()) return moved(self, cursor.at);
  return moved(self,
               format.run([&] { return format.budget().after_bytes(self.p->at, bytes, cursor.at.state); }));
}

std::vector<size_t> ends(const Handle& self, nb::ndarray<const int32_t, nb::ndim<1>, nb::c_contig> array,
                         size_t start) {
  if (start > array.size()) throw nb::index_error("the start lies past the symbols");
  const std::span<const int32_t> symbols(array.data(), array.size());
  Format& format = *self.format();
  Handle cursor = self;
  std::vector<size_t> found(cursor.at.state->can_stop, start), lengths;
  for (size_t first = start; first < symbols.size(); first += kPiece) {
    const State* next = format.run([&] {
      lengths.clear();
      return format.parser().after_symbols(
          cursor.at.state, symbols.subspan(first, std::min(kPiece, symbols.size() - first)), lengths);
    });
    for (size_t length : lengths) found.push_back(first + length);
    if (!next) break;
    cursor.at.state = next;
  }
  return found;
}

// An eager end comes before the next mask, so it does not matter what a budget would have taken out of that.
nb::object stopped(Self self, bool eagerly) {
  Format& format = *self.p->format();
  const Position& at = self.p->at;
  return moved(self, format.run([&] {
    if (at.has_budget() && !eagerly) return format.budget().stopped(at);
    return Position{format.parser().stopped(), at.left, nullptr, at.was_narrowed};
  }));
}

// The tokens that a way to finish takes, if one was found; and the state under the budget, if it fits.
std::pair<std::optional<uint32_t>, std::optional<Handle>> with_budget(const Handle& self, uint32_t tokens) {
  if (tokens > Budget::kMostTokens) throw nb::value_error("the budget is too large");
  Format& format = *self.format();
  format.allow_budget(tokens);
  const Witness* witness = format.run([&] { return format.budget().first_witness(self.at.state); });
  if (witness->tokens == Witness::kUnspellable) return {};
  if (witness->tokens > tokens) return {witness->tokens, std::nullopt};
  return {witness->tokens, Handle(self.format(), {self.at.state, tokens, witness})};
}

bool fill(Generation& generation, const Position& at, std::span<uint32_t> row) {
  return at.has_budget() ? generation.budget->fill(at, row) : generation.parser.fill(at.state, row);
}

bool fill_row(const Handle& self, std::span<uint32_t> row) {
  return self.format()->run([&] { return fill(*self.format()->generation(), self.at, row); });
}

std::vector<size_t> fill_bitmasks(const std::vector<const Handle*>& handles, nb::handle bitmask) {
  enum Outcome : char { kFilled, kEmpty, kOutOfMemory };
  struct Task {
    std::shared_ptr<Generation> generation;
    Position at;
    Outcome outcome;
  };
  // These copies stay valid whatever other threads do to the list.
  std::vector<std::optional<Handle>> kept(handles.size());
  size_t words = 0;
  for (size_t row = 0; row < handles.size(); ++row) {
    if (handles[row])
      words = std::max(words, kept[row].emplace(*handles[row]).format()->parser().index().words());
  }
  BitmaskView rows(bitmask, kept.size(), words);
  for (const auto& handle : kept) {
    if (handle) handle->format()->collect_if_due();
  }
  std::vector<Task> tasks(kept.size());
  for (size_t row = 0; row < kept.size(); ++row) {
    if (kept[row]) tasks[row] = {kept[row]->format()->generation(), kept[row]->at, kFilled};
  }
  {
    WithoutGil released;
    share_rows(tasks.size(), words * sizeof(uint32_t), [&](size_t row) {
      Task& task = tasks[row];
      if (!task.generation) return static_cast<void>(std::ranges::fill(rows.row(row), UINT32_MAX));
      try {
        if (!fill(*task.generation, task.at, rows.row(row))) task.outcome = kEmpty;
      } catch (const OutOfMemory&) {
        task.outcome = kOutOfMemory;  // Collecting needs the GIL.
      }
    });
  }
  std::vector<size_t> empty;
  for (size_t row = 0; row < tasks.size(); ++row) {
    tasks[row].generation.reset();
    Outcome outcome = tasks[row].outcome;
    if (outcome == kEmpty || (outcome == kOutOfMemory && !fill_row(*kept[row], rows.row(row))))
      empty.push_back(row);
  }
  return empty;
}

}  // namespace

void bind_state(nb::module_& module) {
  nb::class_<Handle>(module, "State")
      .def_prop_ro("can_stop", [](const Handle& self) { return self.at.state->can_stop; })
      .def_prop_ro("can_continue",
                   [](const Handle& self) { return self.at.left && !self.at.state->items.empty(); })
      .def_prop_ro("tokens_left",
                   [](const Handle& self) {
                     return self.at.has_budget() ? std::optional(self.at.left) : std::nullopt;
                   })
      .def_prop_ro("was_forced", [](const Handle& self) { return self.at.was_forced(); })
      .def_prop_ro("unbudgeted", [](const Handle& self) { return Handle(self.format(), {self.at.state}); })
      .def_prop_ro("format_bytes", [](const Handle& self) { return self.format()->bytes(); })
      .def("after_token", after_token)
      .def("after_bytes", after_bytes)
      .def("stopped", stopped, nb::arg("eagerly") = false)
      .def("fill_bitmask",
           [](const Handle& self, nb::handle row) {
             return fill_row(self, BitmaskView(row, 1, self.format()->parser().index().words()).row(0));
           })
      .def("next_bytes",
           [](const Handle& self) {
             return to_bytes(
                 self.format()->run([&] { return self.format()->parser().next_bytes(self.at.state); }));
           })
      .def("forced_bytes",
           [](const Handle& self) {
             return to_bytes(
                 self.format()->run([&] { return self.format()->parser().forced_bytes(self.at.state); }));
           })
      .def("ends", ends)
      .def("same_as", [](const Handle& self, const Handle& other) { return self.at.state == other.at.state; })
      .def("with_budget", with_budget);

  module.def("fill_bitmasks", fill_bitmasks);
}

}  // namespace constrained
