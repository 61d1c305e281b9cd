// Suffix sorting by induction (SA-IS), which takes linear time however repetitive the text is.
//
// A suffix is *small* if it sorts before the next one, and *large* otherwise. A small suffix that follows a
// large one is a *seed* (an LMS suffix). Given the seeds in order, two passes put all the others in order.
// The seeds are sorted by recursion, on a text with one letter for each stretch from a seed to the next.
#include "regex/source.hpp"

#include <algorithm>
#include <numeric>

namespace constrained {
namespace {

using Numbers = std::vector<uint32_t>;

// The text's last letter is 0, and no other is.
Numbers sort_suffixes(const Numbers& text) {
  const auto size = static_cast<uint32_t>(text.size());
  if (size == 1) return {0};
  std::vector<uint8_t> is_small(size, true);
  for (uint32_t at = size - 1; at--;)
    is_small[at] = text[at] < text[at + 1] || (text[at] == text[at + 1] && is_small[at + 1]);
  auto is_seed = [&](uint32_t at) { return at && is_small[at] && !is_small[at - 1]; };

  Numbers buckets(std::ranges::max(text) + 2);  // Where the suffixes with each first letter begin.
  for (uint32_t letter : text) ++buckets[letter + 1];
  std::partial_sum(buckets.begin(), buckets.end(), buckets.begin());

  Numbers order;
  auto induce = [&](const Numbers& seeds) {
    order.assign(size, 0);  // An empty place induces nothing, like the suffix at 0.
    Numbers next = buckets;
    for (size_t at = seeds.size(); at--;) order[--next[text[seeds[at]] + 1]] = seeds[at];
    next = buckets;
    for (uint32_t at = 0; at < size; ++at) {
      if (uint32_t start = order[at]; start-- && !is_small[start]) order[next[text[start]]++] = start;
    }
    next = buckets;
    for (uint32_t at = size; at--;) {
      if (uint32_t start = order[at]; start-- && is_small[start]) order[--next[text[start] + 1]] = start;
    }
  };
  auto have_equal_stretches = [&](uint32_t one, uint32_t other) {
    while (text[one] == text[other]) {
      ++one, ++other;
      if (is_seed(one) || is_seed(other)) return is_seed(one) && is_seed(other) && text[one] == text[other];
    }
    return false;
  };

  Numbers seeds;
  for (uint32_t at = 0; at < size; ++at) {
    if (is_seed(at)) seeds.push_back(at);
  }
  induce(seeds);  // With the seeds in any order, this sorts their stretches.
  Numbers letters(size / 2 + 1), shorter, sorted_seeds;
  for (uint32_t start : order) {
    if (!is_seed(start)) continue;
    if (!sorted_seeds.empty())
      letters[start / 2] =
          letters[sorted_seeds.back() / 2] + !have_equal_stretches(sorted_seeds.back(), start);
    sorted_seeds.push_back(start);
  }
  if (letters[sorted_seeds.back() / 2] + 1 < seeds.size()) {  // Some stretches are equal.
    for (uint32_t start : seeds) shorter.push_back(letters[start / 2]);
    sorted_seeds = sort_suffixes(shorter);
    for (uint32_t& start : sorted_seeds) start = seeds[start];
  }
  induce(sorted_seeds);
  return order;
}

}  // namespace

Source::Source(std::vector<std::u32string> texts) {
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  for (const std::u32string& each : texts) {
    places_.push_back(static_cast<uint32_t>(text_.size()));
    (text_ += each) += kEndOfText;
  }
  places_.push_back(static_cast<uint32_t>(text_.size()));
}

std::span<const uint32_t> Source::places() const {
  if (is_list()) return std::span(places_).first(places_.size() - 1);
  std::call_once(is_sorted_, [&] {
    Numbers letters(text_.size() + 1);
    std::ranges::transform(text_, letters.begin(), [](char32_t character) { return character + 1; });
    places_ = sort_suffixes(letters);
  });
  return places_;
}

}  // namespace constrained
