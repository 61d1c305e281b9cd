// How characters are written in tokens of one byte each. That is the worst case, on which bounds rest.
#pragma once

#include <array>
#include <bitset>

#include "budget/weight.hpp"
#include "lexer/arena.hpp"

namespace constrained {

class ByteTokens {
 public:
  explicit ByteTokens(const TokenIndex& index);

  bool has(uint8_t byte) const { return bytes_[byte]; }
  // Printable ASCII, and the continuation bytes of UTF-8.
  bool has_common_bytes() const { return has_common_bytes_; }
  bool has_all_of_utf8() const { return has_all_of_utf8_; }

  Weight weight(uint8_t byte) const { return has(byte) ? kByte + byte : kNonTokenByte; }
  Weight weight(char32_t character, bool in_json) const;
  // The character's bytes, or in a JSON string its escape if it needs one.
  std::string spell(char32_t character, bool in_json) const;
  // A character of the class with the fewest bytes. Among those it prefers one whose runs are tokens: many
  // vocabularies spell "aaaaaaaa" with one token and "00000000" with eight.
  char32_t lightest(Edges characters, bool in_json) const;

 private:
  static constexpr uint8_t kLongRun = 8;

  std::bitset<256> bytes_;
  // For each ASCII byte, the length of the longest token that only repeats it, up to kLongRun.
  std::array<uint8_t, 128> runs_ = {};
  uint8_t longest_run_ = 0;
  bool has_common_bytes_ = true, has_all_of_utf8_ = true;
};

}  // namespace constrained
