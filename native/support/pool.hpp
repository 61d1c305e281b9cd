// Memory for things that are made once, never move, and are all freed together.
#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

namespace constrained {

// A bump allocator. Nothing in it has a destructor, so however deep a chain is, freeing it is a loop.
class Pool {
 public:
  template <class T, class... Args>
  T* make(Args&&... args) {
    static_assert(std::is_trivially_destructible_v<T>);
    return new (allocate(sizeof(T))) T{std::forward<Args>(args)...};
  }

  template <class T>
  std::span<T> zeroed(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    T* items = static_cast<T*>(allocate(count * sizeof(T)));
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }

  template <std::ranges::contiguous_range Range, class T = std::ranges::range_value_t<Range>>
  std::span<T> copy(const Range& source) {
    static_assert(std::is_trivially_destructible_v<T>);
    if (source.empty()) return {};
    T* items = static_cast<T*>(allocate(source.size() * sizeof(T)));
    std::uninitialized_copy(source.begin(), source.end(), items);
    return {items, source.size()};
  }

  // Frees an array early, if it was large enough to get a block of its own.
  template <class T>
  void release(std::span<T> items) {
    if (items.size_bytes() < kOwnBlock) return;
    std::erase_if(blocks_,
                  [&](const auto& block) { return block.get() == static_cast<void*>(items.data()); });
    total_.store(bytes() - items.size_bytes(), std::memory_order_relaxed);
  }

  // Counts memory that lies elsewhere, but lives as long as the pool.
  void count(size_t more) { total_.store(bytes() + more, std::memory_order_relaxed); }

  // Any thread may ask.
  size_t bytes() const { return total_.load(std::memory_order_relaxed); }

 private:
  static constexpr size_t kAlignment = 8, kSmallestBlock = 16 << 10, kOwnBlock = 32 << 10,
                          kLargestBlock = 1 << 20;

  void* allocate(size_t size) {
    size = (size + kAlignment - 1) & ~(kAlignment - 1);
    count(size);
    if (size >= kOwnBlock) return new_block(size).data();
    if (size > free_.size()) free_ = new_block(std::clamp(bytes(), kSmallestBlock, kLargestBlock));
    void* start = free_.data();
    free_ = free_.subspan(size);
    return start;
  }

  std::span<std::byte> new_block(size_t size) {
    blocks_.push_back(std::unique_ptr<std::byte[]>(new std::byte[size]));
    return {blocks_.back().get(), size};
  }

  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  std::span<std::byte> free_;
  std::atomic<size_t> total_ = 0;
};

}  // namespace constrained
