// Spreads the rows of a large batch over a few cores. Each call starts its own threads, so none is
// ever idle, or missing after a fork.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <thread>
#include <utility>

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

// Calls `fill(row)` once for each row. If calls throw, so does this, when no call is running any more.
template <class Fill>
void on_threads(size_t threads, size_t rows, Fill& fill) {
  static constexpr size_t kRowsPerTurn = 8;
  // The caller waits for rows and not for threads, as on a busy machine one may start much later.
  // Such a late thread finds no row left, and touches only the tally, which it co-owns.
  struct Tally {
    std::atomic<size_t> taken = 0, done = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr error;
  };
  auto tally = std::make_shared<Tally>();
  auto take_turns = [tally, rows, &fill] {
    for (size_t first; (first = tally->taken.fetch_add(kRowsPerTurn)) < rows;) {
      size_t end = std::min(first + kRowsPerTurn, rows);
      try {
        for (size_t row = first; row < end && !tally->failed; ++row) fill(row);
      } catch (...) {
        if (!tally->failed.exchange(true)) tally->error = std::current_exception();
      }
      if ((tally->done += end - first) == rows) tally->done.notify_one();
    }
  };
  try {
    while (--threads) std::thread(take_turns).detach();
  } catch (const std::exception&) {
    // The process may start no more threads, so this one does their share.
  }
  take_turns();
  for (size_t done; (done = tally->done) < rows;) tally->done.wait(done);
  if (tally->failed) std::rethrow_exception(std::exchange(tally->error, nullptr));
}

// The same, on as many threads as the batch's size is worth. Threads only slow a call down while the other
// cores are busy, so after a call that was slower than one thread, the next few use one.
template <class Fill>
void share_rows(size_t rows, size_t bytes_per_row, Fill fill) {
  // Starting a thread costs about as much as copying this much, and a few threads saturate memory.
  constexpr size_t kBytesPerThread = 1 << 20, kMostThreads = 4;
  constexpr int kCallsAlone = 16;
  thread_local int calls_alone = 0;
  thread_local double pace_alone = 0;

  size_t bytes = rows * bytes_per_row, threads = std::min(bytes / kBytesPerThread, kMostThreads);
  auto alone = [&] {
    for (size_t row = 0; row < rows; ++row) fill(row);
  };
  if (threads < 2) return alone();
  threads = calls_alone ? 1 : std::min(threads, usable_cores());
  calls_alone -= calls_alone > 0;
  auto start = std::chrono::steady_clock::now();
  threads == 1 ? alone() : on_threads(threads, rows, fill);
  double pace = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / bytes;
  if (threads == 1) pace_alone = pace;
  if (pace > pace_alone) calls_alone = kCallsAlone;
}

}  // namespace constrained
