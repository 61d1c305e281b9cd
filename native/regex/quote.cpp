// Quotes under a pattern and bounds on length. Whether such a quote can still be finished is not searched for
// among derivatives, of which a large source has millions. The pattern is run over the source itself, from
// the places where the quote so far occurs.

#include "regex/expr.hpp"

namespace constrained {
namespace {

constexpr uint32_t kNoMatch = kUnbounded;

// Runs a pattern over a source. Long scans are cached, so each place is read once in each of the pattern's
// states.
class Scanner {
 public:
  Scanner(Exprs& exprs, Heap& heap, const Source& source) : exprs_(exprs), heap_(heap), source_(source) {}

  // The state after so many characters; null if the pattern or the source fails before.
  Expr* after(Expr* pattern, uint32_t place, uint32_t count) {
    if (count > source_.text().size() - place) return nullptr;
    for (; count && pattern; --count) pattern = next(pattern, place++);
    return pattern;
  }

  // The end of the pattern's shortest match from this place.
  uint32_t first_end(Expr* pattern, uint32_t place) {
    constexpr size_t kWorthCaching = 8;
    uint32_t end = kNoMatch, start = place;
    for (path_.clear(); pattern; pattern = next(pattern, place++)) {
      const uint32_t* known = cached(pattern, place, false);
      if (pattern->nullable || (known && *known)) {
        end = pattern->nullable ? place : *known;
        break;
      }
      path_.push_back(pattern);
    }
    if (path_.size() < kWorthCaching) return end;
    for (Expr* state : path_) *cached(state, start++, true) = end;
    return end;
  }

 private:
  static constexpr uint32_t kPageSize = 1024;
  struct PageKey {
    const Source* source = nullptr;
    const Expr* pattern = nullptr;
    uint64_t number = 0;
    bool operator==(const PageKey&) const = default;
  };

  Expr* next(Expr* pattern, uint32_t place) {
    exprs_.work().spend(place % 4 == 0);  // Four characters are about one unit.
    return place < source_.text().size() ? target_of(exprs_.edges(pattern), source_.text()[place]) : nullptr;
  }

  // The slot for a result of `first_end`, which is 0 while unknown.
  uint32_t* cached(const Expr* pattern, uint32_t place, bool may_add) {
    auto& pages = heap_.table<Memo<PageKey, uint32_t*>>();
    if (PageKey key{&source_, pattern, place / kPageSize}; key != latest_key_) {
      uint32_t** page = pages.find(latest_key_ = key);
      latest_page_ = page ? *page : nullptr;
    }
    if (!latest_page_ && may_add) {
      exprs_.work().spend(kPageSize / 8);
      latest_page_ = pages.put(latest_key_, heap_.pool.zeroed<uint32_t>(kPageSize).data());
    }
    return latest_page_ ? latest_page_ + place % kPageSize : nullptr;
  }

  Exprs& exprs_;
  Heap& heap_;
  const Source& source_;
  std::vector<Expr*> path_;
  PageKey latest_key_;
  uint32_t* latest_page_ = nullptr;
};

}  // namespace

std::optional<BoundedQuote> Exprs::as_quote(Expr* expr) {
  if (expr->kind != Kind::And || expr->features & kAssertion) return std::nullopt;
  auto found = std::ranges::find(expr->parts, Kind::Substring, &Expr::kind);
  if (found == expr->parts.end()) return std::nullopt;
  BoundedQuote result{*found, anything_, 0, kUnbounded};
  for (Expr* part : expr->parts) {
    if (is_length_bound(part)) {
      result.least = part->least();
      result.most = part->most();
    } else if (part != result.quote) {
      result.pattern = intersect(result.pattern, part);
    }
  }
  return result;
}

std::optional<std::u32string_view> Exprs::completion(const BoundedQuote& bounded, bool must_be_shortest) {
  const auto [quote, pattern, least, most] = bounded;
  const Occurrences all = Occurrences::of(quote);
  Scanner scanner(*this, *heaps_.local, all.source());
  std::optional<std::u32string_view> best;
  uint64_t too_long = uint64_t{most} + 1;
  for (uint64_t at = all.first; at < all.end && too_long > std::max(least, pattern->min_length); ++at) {
    work_.spend(at % 4 == 0);
    // The empty quote occurs everywhere, which needs no suffix array.
    const auto place = static_cast<uint32_t>(all.length ? all.source().places()[at] + all.length : at);
    auto fits = [&](uint32_t end) { return end != kNoMatch && end - place < too_long; };
    uint32_t end = scanner.first_end(pattern, place);
    if (fits(end) && end - place < least)
      end = scanner.first_end(scanner.after(pattern, place, least), place + least);
    if (!fits(end)) continue;
    best = all.source().text().substr(place, too_long = end - place);
    if (!must_be_shortest) break;
  }
  return best;
}

}  // namespace constrained
