// Spreads the rows of a large batch over a few cores. The threads live for one call, so none is
// ever idle, or missing after a fork.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

namespace constrained {

inline size_t usable_cores() {
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(std::thread::hardware_concurrency(), 1u);
}

// Calls `fill(row)` once for each row. If calls throw, so does this, when all the threads have ended.
template <class Fill>
void share_rows(size_t rows, size_t bytes_per_row, Fill fill) {
  // Starting a thread costs about as much as copying this much, and memory feeds only so many.
  constexpr size_t kBytesPerThread = 1 << 20, kMostThreads = 4, kRowsPerTurn = 8;
  std::atomic<size_t> next = 0;
  auto take_turns = [&] {
    for (size_t first; (first = next.fetch_add(kRowsPerTurn, std::memory_order_relaxed)) < rows;) {
      for (size_t row = first; row < std::min(first + kRowsPerTurn, rows); ++row) fill(row);
    }
  };
  size_t threads = std::min(rows * bytes_per_row / kBytesPerThread, kMostThreads);
  if (threads > 1) threads = std::min(threads, usable_cores());
  std::vector<std::future<void>> helpers;  // Each waits for its thread when it is destroyed.
  // Deferred is the fallback for a process that may start no more threads.
  while (helpers.size() + 1 < threads)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  take_turns();
  for (auto& helper : helpers) helper.get();
}

}  // namespace constrained
