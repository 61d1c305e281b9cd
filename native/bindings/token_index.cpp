#include "bindings/token_index.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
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

// The tokens in the subtree of the prefix's trie node, ascending.
std::vector<TokenId> starting_with(const SharedIndex& self, const nb::bytes& prefix) {
  const Trie& trie = self.index->trie();
  const TrieNode* top = &trie.nodes[0];
  for (char byte : view(prefix)) {
    top = trie.child(*top, static_cast<uint8_t>(byte));
    if (!top) return {};
  }
  std::vector<TokenId> found;
  for (std::vector<const TrieNode*> pending{top}; !pending.empty();) {
    const TrieNode& node = *pending.back();
    pending.pop_back();
    self.index->for_each_token(node, [&](TokenId token) { found.push_back(token); });
    for (const TrieNode& child : trie.children(node)) pending.push_back(&child);
  }
  std::ranges::sort(found);
  return found;
}

// The tokens on the text's path through the trie, each with its length.
std::vector<std::pair<TokenId, size_t>> prefixes_of(const SharedIndex& self, const nb::bytes& text) {
  const Trie& trie = self.index->trie();
  const TrieNode* node = &trie.nodes[0];
  std::vector<std::pair<TokenId, size_t>> found;
  size_t length = 0;
  for (char byte : view(text)) {
    node = trie.child(*node, static_cast<uint8_t>(byte));
    if (!node) break;
    ++length;
    self.index->for_each_token(*node, [&](TokenId token) { found.emplace_back(token, length); });
  }
  return found;
}

size_t longest_allowed(const SharedIndex& self,
                       nb::ndarray<const int32_t, nb::ndim<1>, nb::c_contig, nb::device::cpu> bitmask) {
  size_t longest = 0;
  for_each_token(Bits(bitmask.data(), bitmask.data() + bitmask.size()), [&](TokenId token) {
    if (token < self.index->size()) longest = std::max(longest, self.index->bytes(token).size());
  });
  return longest;
}

}  // namespace

void bind_token_index(nb::module_& module) {
  nb::class_<SharedIndex>(module, "TokenIndex")
      .def("__init__", make_index)
      .def("starting_with", starting_with)
      .def("prefixes_of", prefixes_of)
      .def("longest_allowed", longest_allowed);
}

}  // namespace constrained
