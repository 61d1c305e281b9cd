// The module `constrained._logits`; constrained/_logits.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <numeric>

#include "logits/candidates.hpp"
#include "logits/history.hpp"
#include "logits/masking.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace constrained::logits {
namespace {

template <typename T>
using Flat = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

template <typename T>
std::span<T> items(const Flat<T>& array) {
  return {array.data(), array.size()};
}

// A new NumPy array of `value(item)` for each item.
template <typename T, typename Items, typename Value = std::identity>
nb::ndarray<nb::numpy, T> array_of(const Items& items, Value value = {}) {
  auto values = std::make_unique_for_overwrite<T[]>(items.size());
  for (size_t i = 0; i < items.size(); ++i) values[i] = static_cast<T>(std::invoke(value, items[i]));
  nb::capsule owner(values.get(), [](void* start) noexcept { delete[] static_cast<T*>(start); });
  return {values.release(), {items.size()}, owner};
}

std::span<const uint32_t> words(const int32_t* start, size_t count) {
  return {reinterpret_cast<const uint32_t*>(start), count};
}

// A vector is a matrix of one row, and a matrix of one row stands for every row.
template <typename Array>
struct Matrix {
  const Array& array;

  size_t rows() const { return array.ndim() == 1 ? 1 : array.shape(0); }
  size_t columns() const { return array.shape(array.ndim() - 1); }
  ptrdiff_t column_stride() const { return columns() > 1 ? array.stride(array.ndim() - 1) : 1; }
  ptrdiff_t offset(size_t row) const {
    return rows() == 1 ? 0 : static_cast<ptrdiff_t>(row) * array.stride(0);
  }
};

using Logits = nb::ndarray<nb::device::cpu>;
using Bitmask = nb::ndarray<const int32_t, nb::device::cpu>;

template <typename Item>
void mask_rows(Matrix<Logits> logits, Matrix<Bitmask> bitmask, const std::vector<size_t>& rows,
               uint64_t fill) {
  nb::gil_scoped_release unlocked;
  for (size_t row : rows) {
    void* start = static_cast<Item*>(logits.array.data()) + logits.offset(row);
    mask_row(start, start, logits.columns(), logits.column_stride(),
             words(bitmask.array.data() + bitmask.offset(row), bitmask.columns()), static_cast<Item>(fill));
  }
}

void apply_bitmask(const Logits& logits_array, const Bitmask& bitmask_array,
                   std::optional<std::vector<size_t>> rows, uint64_t fill) {
  for (size_t dimensions : {logits_array.ndim(), bitmask_array.ndim()}) {
    if (dimensions != 1 && dimensions != 2) throw nb::value_error("expected one or two dimensions");
  }
  Matrix<Logits> logits{logits_array};
  Matrix<Bitmask> bitmask{bitmask_array};
  if (bitmask.column_stride() != 1) throw nb::value_error("the bitmask's rows must be contiguous");
  if (!rows) {
    rows.emplace(logits.rows());
    std::iota(rows->begin(), rows->end(), size_t{0});
  }
  for (size_t row : *rows) {
    if (row >= logits.rows() || (bitmask.rows() != 1 && row >= bitmask.rows()))
      throw nb::index_error("no such row");
  }
  switch (logits_array.itemsize()) {
    case 2:
      return mask_rows<uint16_t>(logits, bitmask, *rows, fill);
    case 4:
      return mask_rows<uint32_t>(logits, bitmask, *rows, fill);
    case 8:
      return mask_rows<uint64_t>(logits, bitmask, *rows, fill);
    default:
      throw nb::type_error("logits must have 16, 32 or 64 bits");
  }
}

void bind_candidates(nb::module_& module) {
  nb::class_<Candidates>(module, "Candidates")
      .def(
          "__init__",
          [](Candidates* self, Flat<const float> logits, std::optional<Flat<const int32_t>> bitmask) {
            nb::gil_scoped_release unlocked;
            new (self)
                Candidates(items(logits),
                           bitmask ? std::optional(words(bitmask->data(), bitmask->size())) : std::nullopt);
          },
          "logits"_a, "bitmask"_a.none())
      .def("copy", [](const Candidates& self) { return new Candidates(self); })
      .def_prop_ro("size", &Candidates::size)
      .def_prop_ro("peak", &Candidates::peak)
      .def_prop_ro(
          "logits",
          [](const Candidates& self) {
            return nb::ndarray<nb::numpy, const float>(self.logits().data(), {1, self.size()});
          },
          nb::rv_policy::reference_internal)
      .def(
          "write_ids",
          [](const Candidates& self, Flat<int64_t> to) {
            if (to.size() != self.size()) throw nb::value_error("expected room for each candidate");
            for (size_t i = 0; i < self.size(); ++i) to.data()[i] = self.id(i);
          },
          "to"_a.noconvert())
      .def("logits_of",
           [](const Candidates& self, Flat<const int64_t> tokens) {
             return array_of<float>(items(tokens), [&](int64_t token) { return self.logit_of(token); });
           })
      .def(
          "write_probabilities",
          [](Candidates& self, Flat<float> to) { self.write_probabilities(items(to)); }, "to"_a.noconvert())
      .def("rescore", [](Candidates& self, Flat<const float> values) { self.rescore(items(values)); })
      .def("rescore_tokens", [](Candidates& self, Flat<const int64_t> tokens,
                                Flat<const float> values) { self.rescore(items(tokens), items(values)); })
      .def("keep", [](Candidates& self, Flat<const bool> condition) { self.keep(items(condition)); })
      .def("keep_top", &Candidates::keep_top)
      .def(
          "keep_mass",
          [](Candidates& self, double mass, std::optional<Flat<const float>> keys) {
            self.keep_mass(mass, keys ? std::optional(items(*keys)) : std::nullopt);
          },
          "mass"_a, "keys"_a.none())
      .def("draw", [](Candidates& self, double point, bool likeliest_first) {
        auto [token, probability] = self.draw(point, likeliest_first);
        return std::pair(token, probability);
      });
}

void bind_history(nb::module_& module) {
  nb::class_<History>(module, "History")
      .def(nb::init<>())
      .def("copy", [](const History& self) { return History(self); })
      .def_prop_ro("size", [](const History& self) { return self.tokens().size(); })
      .def("tokens", [](const History& self) { return array_of<int64_t>(self.tokens()); })
      .def("assign",
           [](History& self, size_t start, Flat<const int64_t> tokens) { self.assign(start, items(tokens)); })
      .def("distinct", [](History& self) { return array_of<int64_t>(self.uses(0, 1).tokens()); })
      .def("uses",
           [](History& self, size_t start, double decay) {
             const TokenUses& uses = self.uses(start, decay);
             auto age = [&](const TokenUses::Use& use) { return self.tokens().size() - 1 - use.position; };
             return nb::make_tuple(array_of<int64_t>(uses.tokens()), array_of<int64_t>(uses.latest(), age),
                                   array_of<double>(uses.latest(), &TokenUses::Use::count));
           })
      .def("followers", [](History& self, size_t shortest, size_t longest) {
        std::vector<Follower> found = self.followers(shortest, longest);
        return nb::make_tuple(array_of<int64_t>(found, &Follower::token),
                              array_of<int64_t>(found, &Follower::length));
      });
}

}  // namespace

NB_MODULE(_logits, module) {
  module.def("apply_bitmask", &apply_bitmask, "logits"_a.noconvert(), "bitmask"_a.noconvert(),
             "rows"_a.none(), "fill"_a);
  bind_candidates(module);
  bind_history(module);
  module.def("instruction_sets", [] {
    std::vector<std::string_view> names;
    for (const Kernels* supported : supported_kernels()) names.push_back(supported->name);
    return names;
  });
  module.def("use_instruction_set", &use_kernels);
}

}  // namespace constrained::logits
