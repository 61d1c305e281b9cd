#include "lexer/token_index.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

#include "support/utf8.hpp"

namespace constrained {
namespace {

// Any classes would give the same masks. These are the ones that formats tend to repeat.
std::vector<Slice> usual_slices() {
  // What JSON strings and the dot both take as it is.
  const std::vector<std::pair<char32_t, char32_t>> text{{' ', '!'},     {'#', '['},       {']', '~'},
                                                        {0xA0, 0x2027}, {0x202A, 0xD7FF}, {0xE000, 0x10FFFF}};
  return {
      {text, true},
      {text},
      {{{' ', ' '}, {'A', 'Z'}, {'a', 'z'}}},
      // What is left by classes like [^\s/], but for rare punctuation.
      {{{'A', 'Z'}, {'a', 'z'}, {0xA1, 0x167F}, {0x3001, 0xD7FF}}},
      {{{'A', 'Z'}, {'a', 'z'}}},
      {{{'a', 'z'}}},
  };
}

void set_bit(Bits& bits, TokenId token) { bits[token / 32] |= 1u << token % 32; }

}  // namespace

TokenIndex::TokenIndex(std::vector<Entry> tokens, std::vector<TokenId> end_tokens, size_t size)
    : size_(size), end_tokens_(std::move(end_tokens)) {
  if (size > kMaxSize) throw std::invalid_argument("a vocabulary may have at most 2**26 token ids");
  if (std::ranges::any_of(end_tokens_, [&](TokenId token) { return token >= size; }) ||
      std::ranges::any_of(tokens, [&](const Entry& entry) { return entry.second >= size; })) {
    throw std::invalid_argument("a token id is not below the vocabulary's size");
  }
  std::ranges::sort(end_tokens_);
  std::erase_if(tokens, [&](const Entry& entry) {
    return entry.first.empty() || std::ranges::binary_search(end_tokens_, entry.second);
  });

  next_duplicate_.resize(size, kNoToken);
  spans_.resize(size);
  for (auto [bytes, token] : tokens) {
    if (text_.size() + bytes.size() > UINT32_MAX) throw std::invalid_argument("the tokens are too long");
    spans_[token] = {static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(bytes.size())};
    longest_token_ = std::max(longest_token_, spans_[token].second);
    text_ += bytes;
  }
  for (Entry& entry : tokens) entry.first = bytes(entry.second);  // Close together, they sort faster.
  std::ranges::sort(tokens);
  build_trie(tokens);
  build_slices(tokens);
}

void TokenIndex::build_trie(std::span<const Entry> sorted) {
  struct Subtree {
    uint32_t node;
    size_t depth;
    std::span<const Entry> tokens;
  };
  auto& nodes = trie_.nodes;
  nodes.resize(1);
  for (std::vector<Subtree> pending{{0, 0, sorted}}; !pending.empty();) {
    auto [node, depth, tokens] = pending.back();
    pending.pop_back();
    for (; !tokens.empty() && tokens[0].first.size() == depth; tokens = tokens.subspan(1)) {
      nodes[node].has_duplicates = nodes[node].token != kNoToken;
      next_duplicate_[tokens[0].second] = nodes[node].token;
      nodes[node].token = tokens[0].second;
    }
    nodes[node].first_child = static_cast<uint32_t>(nodes.size());
    for (size_t count; !tokens.empty(); tokens = tokens.subspan(count)) {
      char byte = tokens[0].first[depth];
      for (count = 1; count < tokens.size() && tokens[count].first[depth] == byte;) ++count;
      auto child = static_cast<uint32_t>(nodes.size());
      if (child == kMaxNodes) throw std::invalid_argument("the tokens have over 2**24 different prefixes");
      nodes.push_back({.place = child, .byte = static_cast<uint8_t>(byte)});
      pending.push_back({child, depth + 1, tokens.first(count)});
      ++nodes[node].child_count;
    }
    std::reverse(pending.end() - nodes[node].child_count, pending.end());
  }
  nodes.shrink_to_fit();
  note_longest_tokens(trie_);
}

void TokenIndex::note_longest_tokens(Trie& trie) const {
  for (TrieNode& node : trie.nodes | std::views::reverse) {
    uint32_t longest = node.token == kNoToken ? 0 : std::min(spans_[node.token].second, TrieNode::kVeryLong);
    for (const TrieNode& child : trie.children(node)) longest = std::max<uint32_t>(longest, child.longest);
    node.longest = longest;
  }
}

void TokenIndex::build_slices(std::span<const Entry> tokens) {
  slices_ = usual_slices();
  auto slices_with = [&](char32_t character) {
    unsigned found = 0;
    for (size_t at = 0; at < slices_.size(); ++at) {
      for (auto [first, last] : slices_[at].characters)
        found |= (first <= character && character <= last) << at;
    }
    return found;
  };
  std::array<unsigned, 128> ascii;
  for (char32_t character = 0; character < ascii.size(); ++character)
    ascii[character] = slices_with(character);

  for (Slice& slice : slices_) slice.tokens.resize(words());
  std::vector<Bits> settled(slices_.size(), Bits(words()));
  by_length_.resize(Slice::kLongest + 1, Bits(words()));
  for (auto [bytes, token] : tokens) {
    std::optional<std::u32string> text = decode_utf8(bytes);
    if (!text) continue;
    const size_t run =
        std::ranges::find_if(*text, [](char32_t character) { return character < ' '; }) - text->begin();
    if (run + (run < text->size()) > Slice::kLongest) continue;
    unsigned shared = ~0u;
    for (char32_t character : std::u32string_view(*text).substr(0, run))
      shared &= character < ascii.size() ? ascii[character] : slices_with(character);
    for (size_t at = 0; at < slices_.size(); ++at) {
      if (shared >> at & 1 && run == text->size()) set_bit(slices_[at].tokens, token);
      if (shared >> at & 1 && (run == text->size() || slices_[at].refuses_controls))
        set_bit(settled[at], token);
    }
    if (run == text->size()) set_bit(by_length_[run], token);
  }
  for (size_t length = 1; length < by_length_.size(); ++length) {
    for (size_t word = 0; word < words(); ++word) by_length_[length][word] |= by_length_[length - 1][word];
  }
  for (size_t at = 0; at < slices_.size(); ++at) slices_[at].others = trie_without(settled[at]);
}

Trie TokenIndex::trie_without(const Bits& tokens) const {
  auto has_other_token = [&](const TrieNode& node) {
    return node.token != kNoToken && !(tokens[node.token / 32] >> node.token % 32 & 1);
  };
  std::vector<uint8_t> needed(trie_.nodes.size());
  for (size_t at = needed.size(); at--;) {
    const TrieNode& node = trie_.nodes[at];
    auto children = std::span(needed).subspan(node.first_child, node.child_count);
    needed[at] = has_other_token(node) || std::ranges::find(children, 1) != children.end();
  }

  Trie others{{trie_.nodes[0]}};
  others.nodes.reserve(static_cast<size_t>(std::ranges::count(needed, 1)) + 1);
  for (std::vector<size_t> pending{0}; !pending.empty();) {
    size_t at = pending.back(), first_child = others.nodes.size();
    pending.pop_back();
    for (const TrieNode& child : trie_.children(others.nodes[at])) {
      if (needed[child.place]) others.nodes.push_back(child);
    }
    for (size_t child = others.nodes.size(); child-- > first_child;) pending.push_back(child);
    others.nodes[at].first_child = static_cast<uint32_t>(first_child);
    others.nodes[at].child_count = static_cast<uint16_t>(others.nodes.size() - first_child);
    if (!has_other_token(others.nodes[at])) others.nodes[at].token = kNoToken;
  }
  note_longest_tokens(others);
  return others;
}

}  // namespace constrained
