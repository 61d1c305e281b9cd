// The token trie, and the slices that spare most walks of it. It never changes, so all threads share it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace constrained {

using TokenId = uint32_t;
using Bits = std::vector<uint32_t>;  // Token t is bit t % 32 of word t / 32.

inline constexpr TokenId kNoToken = UINT32_MAX;

void for_each_token(const Bits& bits, auto visit) {
  for (size_t word = 0; word < bits.size(); ++word) {
    for (uint32_t left = bits[word]; left; left &= left - 1)
      visit(static_cast<TokenId>(word * 32 + std::countr_zero(left)));
  }
}

struct TrieNode {
  static constexpr uint32_t kVeryLong = 255;
  uint32_t first_child = 0;  // Children lie side by side, ascending by byte.
  TokenId token = kNoToken;
  uint32_t place : 24 = 0;  // The same prefix's node in the whole trie.
  uint32_t longest : 8 =
      0;  // The bytes of the longest token through this node; kVeryLong means that or more.
  uint16_t child_count = 0;
  uint8_t byte = 0;
  bool has_duplicates = false;  // Other tokens have the same bytes.
};

struct Trie {
  std::vector<TrieNode> nodes;  // The root is first, and each node comes before its children.

  std::span<const TrieNode> children(const TrieNode& node) const {
    return {nodes.data() + node.first_child, node.child_count};
  }

  // Null if there is none, as for anything that is no byte.
  const TrieNode* child(const TrieNode& node, int32_t byte) const {
    auto all = children(node);
    auto found =
        std::ranges::lower_bound(all, byte, {}, [](const TrieNode& each) { return int32_t{each.byte}; });
    return found != all.end() && found->byte == byte ? &*found : nullptr;
  }
};

// The many short tokens that are made of just one class of characters. A state that takes any run of
// the class gets them all from one mask, and walks only the small trie of the other tokens.
struct Slice {
  static constexpr size_t kLongest = 20;

  std::vector<std::pair<char32_t, char32_t>> characters;
  // It is only for states that take no control character in a run, so `others` leaves those tokens out too.
  bool refuses_controls = false;
  Bits tokens = {};
  Trie others = {};
};

class TokenIndex {
 public:
  static constexpr size_t kMaxNodes = 1 << 24, kMaxSize = 1 << 26;
  using Entry = std::pair<std::string_view, TokenId>;

  TokenIndex(std::vector<Entry> tokens, std::vector<TokenId> end_tokens, size_t size);

  size_t size() const { return size_; }
  size_t words() const { return (size_ + 31) / 32; }
  uint32_t longest_token() const { return longest_token_; }
  std::span<const TokenId> end_tokens() const { return end_tokens_; }
  const Trie& trie() const { return trie_; }
  std::span<const Slice> slices() const { return slices_; }  // The widest comes first.
  const Bits& no_longer_than(size_t characters) const { return by_length_[characters]; }

  void for_each_token(const TrieNode& node, auto visit) const {
    for (TokenId token = node.token; token != kNoToken;
         token = node.has_duplicates ? next_duplicate_[token] : kNoToken)
      visit(token);
  }

  // Empty for a special token.
  std::string_view bytes(TokenId token) const {
    return std::string_view(text_).substr(spans_[token].first, spans_[token].second);
  }

 private:
  void build_trie(std::span<const Entry> sorted);
  void build_slices(std::span<const Entry> tokens);
  Trie trie_without(const Bits& tokens) const;
  void note_longest_tokens(Trie& trie) const;

  size_t size_;
  uint32_t longest_token_ = 0;
  std::vector<TokenId> end_tokens_, next_duplicate_;
  std::string text_;
  std::vector<std::pair<uint32_t, uint32_t>> spans_;
  Trie trie_;
  std::vector<Slice> slices_;
  std::vector<Bits> by_length_;
};

}  // namespace constrained
