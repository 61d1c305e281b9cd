// A vocabulary's token index, as Python holds it.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "lexer/token_index.hpp"

namespace constrained {

struct SharedIndex {
  std::shared_ptr<const TokenIndex> index;
};

inline std::string_view view(const nanobind::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_token_index(nanobind::module_& module);

}  // namespace constrained
