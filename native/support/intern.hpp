// Hash-consing (interning): equal values become one pointer, so comparing or caching them costs one word.
#pragma once

#include <cstring>

#include "support/pool.hpp"

namespace constrained {

class Hash {
 public:
  Hash& add(uint64_t word) {
    state_ = (state_ ^ word) * 0x9E3779B97F4A7C15;
    state_ ^= state_ >> 32;
    return *this;
  }

  Hash& add(const void* pointer) { return add(reinterpret_cast<uintptr_t>(pointer)); }

  template <std::ranges::contiguous_range Range>
  Hash& add_all(const Range& items) {
    static_assert(std::has_unique_object_representations_v<std::ranges::range_value_t<Range>>);
    auto bytes = std::as_bytes(std::span(items));
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      add(word);
    }
    for (std::byte byte : bytes) word = word << 8 | std::to_integer<uint64_t>(byte);
    return bytes.empty() ? *this : add(word);
  }

  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 1;
};

// Without a lock, `find` may run beside the one thread that inserts: a slot is published after what it
// points to, and outgrown slot arrays stay in the pool.
enum class Reads { kLocked, kLockFree };

// An insert-only hash set.
template <class T, Reads kReads = Reads::kLocked>
class InternTable {
 public:
  explicit InternTable(Pool& pool) : pool_(pool), slots_(pool.make<Slots>(pool.zeroed<Slot>(32))) {}

  template <class Equal>
  T* find(Hash hash, Equal equal) const {
    Slots slots = *slots_.load(std::memory_order_acquire);
    for (size_t at = hash.value();; ++at) {
      const Slot& slot = slots[at & (slots.size() - 1)];
      T* item = slot.item.load(std::memory_order_acquire);
      if (!item || (slot.hash == hash.value() && equal(*item))) return item;
    }
  }

  template <class Equal, class Make>
  T* intern(Hash hash, Equal equal, Make make) {
    if (T* known = find(hash, equal)) return known;
    T* item = make();
    if (3 * ++size_ > 2 * slots_.load()->size()) grow();
    place(*slots_.load(), hash.value(), item);
    return item;
  }

  size_t size() const { return size_; }

 private:
  struct Slot {
    std::atomic<T*> item;
    uint64_t hash;
  };
  using Slots = std::span<Slot>;

  static void place(Slots slots, uint64_t hash, T* item) {
    size_t at = hash & (slots.size() - 1);
    while (slots[at].item.load(std::memory_order_relaxed)) at = (at + 1) & (slots.size() - 1);
    slots[at].hash = hash;
    slots[at].item.store(item, std::memory_order_release);
  }

  void grow() {
    Slots old = *slots_.load(), wider = pool_.zeroed<Slot>(2 * old.size());
    for (const Slot& slot : old) {
      if (T* item = slot.item.load(std::memory_order_relaxed)) place(wider, slot.hash, item);
    }
    slots_.store(pool_.make<Slots>(wider), std::memory_order_release);
    if (kReads == Reads::kLocked) pool_.release(old);
  }

  Pool& pool_;
  std::atomic<Slots*> slots_;
  size_t size_ = 0;
};

// The cached results of a function. They lie in a pool, and so count as memory and keep their address.
template <class Key, class Value, Reads kReads = Reads::kLocked>
class Memo {
 public:
  explicit Memo(Pool& pool) : pool_(pool), table_(pool) {}

  Value* find(const Key& key) const {
    Entry* entry = table_.find(hash(key), has(key));
    return entry ? &entry->value : nullptr;
  }

  template <class Compute>
  Value& get(const Key& key, Compute compute) {
    return table_.intern(hash(key), has(key), [&] { return pool_.make<Entry>(key, compute()); })->value;
  }

  Value& put(const Key& key, const Value& value) {
    return get(key, [&] { return value; }) = value;
  }

 private:
  struct Entry {
    Key key;
    Value value;
  };

  static Hash hash(const Key& key) { return Hash().add_all(std::span(&key, 1)); }
  static auto has(const Key& key) {
    return [&key](const Entry& entry) { return std::memcmp(&entry.key, &key, sizeof key) == 0; };
  }

  Pool& pool_;
  InternTable<Entry, kReads> table_;
};

template <class T>
void sort_unique(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace constrained
