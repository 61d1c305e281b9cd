#include "budget/spelling.hpp"

#include "support/utf8.hpp"

namespace constrained {
namespace {

bool needs_escape(char32_t character) { return character < ' ' || character == '"' || character == '\\'; }

}  // namespace

ByteTokens::ByteTokens(const TokenIndex& index) {
  const Trie& trie = index.trie();
  for (const TrieNode& node : trie.children(trie.nodes[0])) bytes_[node.byte] = node.token != kNoToken;
  for (unsigned byte = ' '; byte < 0xC0; ++byte) has_common_bytes_ &= bytes_[byte] || byte == 0x7F;
  for (unsigned byte = 0; byte <= 0xF4; ++byte)
    has_all_of_utf8_ &= bytes_[byte] || byte == 0xC0 || byte == 0xC1;
  for (uint8_t byte = 0; byte < runs_.size(); ++byte) {
    const TrieNode* node = &trie.nodes[0];
    for (uint8_t length = 1; length <= kLongRun && (node = trie.child(*node, byte)); ++length)
      if (node->token != kNoToken) runs_[byte] = length;
    longest_run_ = std::max(longest_run_, runs_[byte]);
  }
}

Weight ByteTokens::weight(char32_t character, bool in_json) const {
  if (character < 0x80 && has(character) && !needs_escape(character)) return kByte + character;
  Weight total = 0;
  for (char byte : spell(character, in_json)) total += weight(static_cast<uint8_t>(byte));
  return total;
}

std::string ByteTokens::spell(char32_t character, bool in_json) const {
  std::string bytes = encode_utf8(character);
  auto is_token = [&](char byte) { return has(static_cast<uint8_t>(byte)); };
  return in_json && (needs_escape(character) || !std::ranges::all_of(bytes, is_token))
             ? json_escape(character)
             : bytes;
}

char32_t ByteTokens::lightest(Edges characters, bool in_json) const {
  char32_t best = characters[0].first;
  Weight least = weight(best, in_json);
  uint8_t best_run = 0;
  for (const Edge& edge : characters) {
    // Beyond ASCII, the first character of each range will do.
    for (char32_t each = edge.first; each <= std::clamp(U'\x80', edge.first, edge.last); ++each) {
      const Weight own = weight(each, in_json);
      const uint8_t run = own < 2 * kByte ? runs_[each] : 0;
      if (run > best_run || (!best_run && own < least)) best = each, least = own, best_run = run;
      if (best_run && (best_run == longest_run_ || each >= 0x7F)) return best;
    }
  }
  return best;
}

}  // namespace constrained
