// UTF-8, with a strict decoder.
#pragma once

#include <optional>
#include <string>

namespace constrained {

// The code points of a text, unless it is cut off or is not UTF-8.
inline std::optional<std::u32string> decode_utf8(std::string_view bytes) {
  constexpr char32_t kSmallest[] = {0, 0x80, 0x800, 0x10000};
  std::u32string text;
  text.reserve(bytes.size());
  for (size_t at = 0; at < bytes.size();) {
    char32_t code = static_cast<uint8_t>(bytes[at++]);
    if (code >= 0x80) {
      size_t more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
      if (code < 0xC0 || code > 0xF4 || at + more > bytes.size()) return std::nullopt;
      code &= 0x3F >> more;
      for (char byte : bytes.substr(at, more)) {
        if ((byte & 0xC0) != 0x80) return std::nullopt;
        code = code << 6 | (byte & 0x3F);
      }
      at += more;
      if (code < kSmallest[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return std::nullopt;
    }
    text.push_back(code);
  }
  return text;
}

inline std::string encode_utf8(char32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string bytes{static_cast<char>(0xFF80 >> more | code >> 6 * more)};
  while (more--) bytes += static_cast<char>(0x80 | (code >> 6 * more & 0x3F));
  return bytes;
}

}  // namespace constrained
