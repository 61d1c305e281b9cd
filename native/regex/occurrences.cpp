// Expressions whose states are ranges of a source's places: substrings, and choices among many texts.
#include "regex/expr.hpp"

namespace constrained {

Expr* Exprs::substrings(std::u32string text) {
  work_.spend(text.size());
  const Source* source = keep(std::make_shared<Source>(std::move(text)));
  return occurring({reinterpret_cast<uintptr_t>(source), 0, source->text().size() + 1, 0});
}

Expr* Exprs::one_of(std::vector<std::u32string> texts) {
  std::erase_if(texts, [](const std::u32string& text) { return std::ranges::any_of(text, is_surrogate); });
  if (texts.empty()) return nothing_;
  const Source* source = keep(std::make_shared<Source>(std::move(texts)));
  return occurring({reinterpret_cast<uintptr_t>(source), 0, source->places().size(), 0});
}

// The parts of a format that have the same source share it.
const Source* Exprs::keep(std::shared_ptr<const Source> source) {
  return heaps_.local->table<InternTable<const Source>>().intern(
      Hash().add_all(source->text()), [&](const Source& known) { return known.text() == source->text(); },
      [&] {
        heaps_.local->keep(source, source->bytes());
        return source.get();
      });
}

Expr* Exprs::occurring(const Occurrences& all) {
  const std::array numbers{all.source_address, all.first, all.end, all.length};
  if (!all.source().is_list())
    return intern({.kind = Kind::Substring,
                   .nullable = true,
                   .features = kQuote,
                   .is_local = true,
                   .finish_within = 0,
                   .numbers = numbers});
  uint32_t least = kUnbounded, most = 0;
  work_.spend((all.end - all.first) / 16);
  for (uint64_t at = all.first; at < all.end; ++at) {
    auto left = static_cast<uint32_t>(all.source().listed(at).size() - all.length);
    least = std::min(least, left);
    most = std::max(most, left);
  }
  if (!most) return empty_;
  return intern({.kind = Kind::OneOf,
                 .nullable = !least,
                 .liveness = Liveness::Alive,
                 .is_local = true,
                 .min_length = least,
                 .max_length = most,
                 .finish_within = most,
                 .numbers = numbers});
}

EdgeList Exprs::occurrence_edges(const Occurrences& all) {
  const std::u32string_view text = all.source().text();
  const std::span<const uint32_t> places = all.source().places();
  auto next_of = [&](uint32_t place) {
    return place + all.length < text.size() ? text[place + all.length] : Source::kEndOfText;
  };
  EdgeList result;
  for (uint64_t first = all.first + (next_of(places[all.first]) == Source::kEndOfText), end; first < all.end;
       first = end) {
    const char32_t next = next_of(places[first]);
    end =
        std::ranges::upper_bound(places.subspan(first, all.end - first), next, {}, next_of) - places.begin();
    if (!is_surrogate(next))
      result.push_back({next, next, occurring({all.source_address, first, end, all.length + 1})});
  }
  return result;
}

}  // namespace constrained
