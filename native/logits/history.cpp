#include "logits/history.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace constrained::logits {
namespace {

// A chain needs one for each penalty. The bound is for a caller whose prompt length keeps changing.
constexpr size_t kMostUses = 8;

size_t common_prefix(std::span<const int64_t> a, std::span<const int64_t> b) {
  constexpr size_t kBlock = 256;  // memcmp is vectorized, but does not say where two blocks differ.
  size_t size = std::min(a.size(), b.size()), same = 0;
  while (same + kBlock <= size && std::memcmp(&a[same], &b[same], kBlock * sizeof(int64_t)) == 0)
    same += kBlock;
  while (same < size && a[same] == b[same]) ++same;
  return same;
}

}  // namespace

void TokenUses::catch_up(std::span<const int64_t> history) {
  for (size_t position = start_ + log_.size(); position < history.size(); ++position) {
    auto [entry, is_new] = slots_.try_emplace(history[position], tokens_.size());
    if (is_new) {
      tokens_.push_back(history[position]);
      latest_.push_back({position, 0});
    }
    Use& use = latest_[entry->second];
    log_.push_back({entry->second, use});
    double fading = decay_ == 1 ? 1 : std::pow(decay_, static_cast<double>(position - use.position));
    use = {position, 1 + use.count * fading};
  }
}

void TokenUses::truncate(size_t size) {
  for (; !log_.empty() && start_ + log_.size() > size; log_.pop_back()) {
    auto [slot, earlier] = log_.back();
    latest_[slot] = earlier;
    if (earlier.count > 0) continue;
    slots_.erase(tokens_.back());
    tokens_.pop_back();
    latest_.pop_back();
  }
}

void History::assign(size_t start, std::span<const int64_t> tokens) {
  if (start > tokens_.size()) throw std::invalid_argument("the tokens would leave a gap in the history");
  size_t same = common_prefix(this->tokens().subspan(start), tokens);
  for (TokenUses& uses : uses_) uses.truncate(start + same);
  automaton_.truncate(start + same);
  tokens_.resize(start + same);
  tokens_.insert(tokens_.end(), tokens.begin() + same, tokens.end());
}

const TokenUses& History::uses(size_t start, double decay) {
  auto found = std::ranges::find_if(uses_, [&](auto& uses) { return uses.has_settings(start, decay); });
  if (found == uses_.end()) {
    if (uses_.size() == kMostUses) uses_.erase(uses_.begin());
    found = uses_.emplace(uses_.end(), start, decay);
  }
  found->catch_up(tokens_);
  return *found;
}

std::vector<Follower> History::followers(size_t shortest, size_t longest) {
  while (automaton_.size() < tokens_.size()) automaton_.append(tokens_[automaton_.size()]);
  return automaton_.followers(tokens(), shortest, longest);
}

}  // namespace constrained::logits
