// How characters are written in tokens of one byte each. That is the worst case, on which bounds rest.
#pragma once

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
  // A character of the class that weighs little.
  char32_t lightest(Edges characters, bool in_json) const;

 private:
  std::bitset<256> bytes_;
  bool has_common_bytes_ = true, has_all_of_utf8_ = true;
};

}  // namespace constrained
