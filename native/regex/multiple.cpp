// Decimal multiples of a number. A state is a remainder, and arithmetic tells whether it is alive,
// so a large modulus costs no more than a small one.
#include <bit>
#include <numeric>

#include "regex/expr.hpp"

namespace constrained {
namespace {

using Numbers = std::array<uint64_t, sizeof(MultipleOf) / sizeof(uint64_t)>;

// Whether some `free` digits, followed by `zeros` zeros, make the number a multiple.
bool can_reach_multiple(uint64_t modulus, uint64_t remainder, uint64_t free, uint64_t zeros) {
  for (; zeros && std::gcd(modulus, 10) > 1; --zeros) modulus /= std::gcd(modulus, 10);
  remainder %= modulus;
  uint64_t choices = 1;
  for (; free && choices < modulus; --free, choices *= 10) remainder = remainder * 10 % modulus;
  return (modulus - remainder) % modulus < choices;
}

}  // namespace

Expr* Exprs::multiple(MultipleOf rest) {
  bool needs_digit = rest.phase == MultipleOf::kAfterPoint;
  if (rest.phase != MultipleOf::kWhole && rest.scale == 0) {
    return rest.remainder ? nothing_
                          : repeat(character('0'), needs_digit, static_cast<uint32_t>(rest.places));
  }
  uint64_t places = std::min(rest.scale, rest.places);
  uint64_t digits = rest.least;  // The fewest before the point that can make it a multiple.
  while (digits <= rest.most &&
         !can_reach_multiple(rest.modulus, rest.remainder, digits + places, rest.scale - places))
    ++digits;
  if (digits > rest.most) return nothing_;
  auto numbers = std::bit_cast<Numbers>(rest);
  return intern({
      .kind = Kind::Multiple,
      .nullable =
          !rest.least && !needs_digit && can_reach_multiple(rest.modulus, rest.remainder, 0, rest.scale),
      .liveness = Liveness::Alive,
      .is_local = rest.places > kLargestSharedCount,  // A derivative counts the places.
      .min_length = sum(digits, needs_digit),
      .max_length = sum(rest.most, rest.places + 1),
      .numbers = numbers,
  });
}

EdgeList Exprs::multiple_edges(Expr* expr) {
  Numbers numbers;
  std::ranges::copy(expr->numbers, numbers.begin());
  const auto now = std::bit_cast<MultipleOf>(numbers);
  EdgeList result;
  auto add = [&](char32_t character, MultipleOf rest) {
    if (Expr* target = multiple(rest); target != nothing_) append(result, {character, character, target});
  };

  MultipleOf next = now;
  if (now.phase == MultipleOf::kWhole) {
    if (!now.least && now.places) {
      add('.', {now.modulus, now.remainder, 0, 0, now.scale, now.places, MultipleOf::kAfterPoint});
    }
    if (!now.most) return result;
    next.least -= now.least > 0;
    --next.most;
  } else {
    if (!now.places) return result;
    --next.scale;
    --next.places;
    next.phase = MultipleOf::kFraction;
  }
  for (char32_t digit = 0; digit < 10; ++digit) {
    next.remainder = (now.remainder * 10 + digit) % now.modulus;
    add('0' + digit, next);
  }
  return result;
}

}  // namespace constrained
