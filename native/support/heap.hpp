// A heap is a pool with the hash-consing tables and caches for what lies in it.
//
// The *shared* heap belongs to a vocabulary, and holds what other formats are likely to meet again. Each
// format has a *local* heap for the rest, above all for what an output can add without end: parser states,
// large counts, sets of seen keys, quotes. What points to something local is local itself, so a local heap
// can be collected without touching the shared one.
#pragma once

#include <array>

#include "support/intern.hpp"

namespace constrained {

class Heap {
 public:
  explicit Heap(bool is_local = true) : is_local(is_local) {}

  const bool is_local;
  Pool pool;

  // This heap's one table of the given type, made on first use. So each layer declares its own tables.
  template <class Table>
  Table& table() {
    void*& table = tables_.at(kIndexOf<Table>);
    if (!table) table = pool.make<Table>(pool);
    return *static_cast<Table*>(table);
  }

  // Keeps an object that needs a destructor for as long as the heap lives.
  void keep(std::shared_ptr<const void> object, size_t bytes) {
    kept_.push_back(std::move(object));
    pool.count(bytes);
  }

 private:
  static inline size_t table_types_ = 0;
  template <class Table>
  static inline const size_t kIndexOf = table_types_++;

  std::array<void*, 32> tables_ = {};
  std::vector<std::shared_ptr<const void>> kept_;
};

struct Heaps {
  Heap shared{false};
  Heap* local = nullptr;  // That of the format which holds the arena's lock.

  Heap& of(bool is_local) { return is_local ? *local : shared; }
};

}  // namespace constrained
