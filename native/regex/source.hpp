// A text with a sorted array of places in it. The places where some string occurs lie side by side in that
// array, so a range of it is an automaton's state, and a transition is a binary search.
//
// For a quote, every place counts: that is the suffix array. For a long list of texts, their starts do.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace constrained {

class Source : public std::enable_shared_from_this<Source> {
 public:
  explicit Source(std::u32string text) : text_(std::move(text)) {}
  // The texts are joined, with kEndOfText after each.
  explicit Source(std::vector<std::u32string> texts);

  static constexpr char32_t kEndOfText = 0x110000;

  std::u32string_view text() const { return text_; }
  // Sorted by what follows them, with the end of a text first. A suffix array is built on first use.
  std::span<const uint32_t> places() const;
  // In a list, the text at this index of `places`.
  std::u32string_view listed(size_t at) const {
    return text().substr(places_[at], places_[at + 1] - places_[at] - 1);
  }
  bool is_list() const { return text_.ends_with(kEndOfText); }
  size_t bytes() const { return text_.size() * (sizeof(char32_t) + sizeof(uint32_t)); }

 private:
  std::u32string text_;
  mutable std::once_flag is_sorted_;
  mutable std::vector<uint32_t> places_;  // A list's has the end of the text last.
};

}  // namespace constrained
