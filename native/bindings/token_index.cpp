#include "bindings/token_index.hpp"

#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace constrained {
namespace {

void make_index(SharedIndex* self, nb::dict tokens, std::vector<TokenId> end_tokens, size_t size) {
  std::vector<TokenIndex::Entry> entries;
  entries.reserve(tokens.size());
  for (auto [token, bytes] : tokens)
    entries.emplace_back(view(nb::cast<nb::bytes>(bytes)), nb::cast<TokenId>(token));
  new (self) SharedIndex{std::make_shared<TokenIndex>(std::move(entries), std::move(end_tokens), size)};
}

}  // namespace

void bind_token_index(nb::module_& module) {
  nb::class_<SharedIndex>(module, "TokenIndex").def("__init__", make_index);
}

}  // namespace constrained
