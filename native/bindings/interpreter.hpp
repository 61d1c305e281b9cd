// How the core cooperates with the Python process: it polls for Ctrl-C, and holds no lock at a fork.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <csignal>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "support/work.hpp"

namespace constrained {

// Releases the GIL. A thread that forks has the GIL, so only such a stretch can hold an arena's lock
// just then; the fork waits for these, or the child would find the lock taken for ever.
class WithoutGil {
 public:
  WithoutGil() {
    ++running_;
    is_released_ = true;
    thread_ = PyEval_SaveThread();
  }
  ~WithoutGil() {
    --running_;
    is_released_ = false;
    PyEval_RestoreThread(thread_);
  }
  WithoutGil(const WithoutGil&) = delete;

  // PyGILState_Check says yes to every thread once a process has had a second interpreter.
  static bool has_gil() { return !is_released_ && PyGILState_GetThisThreadState(); }

  static void wait_for_all() {
    while (running_) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

 private:
  static inline std::atomic<int> running_ = 0;
  static inline thread_local bool is_released_ = false;
  PyThreadState* thread_;
};

// Takes a pending SIGINT, if all that Python would do with it is raise KeyboardInterrupt. Any other
// handler has to wait for the call's end: Python code must not run under an arena's lock.
class CtrlC {
 public:
  static void listen() {
    nanobind::module_ signals = nanobind::module_::import_("_signal");  // `signal` wraps it in Python.
    get_handler_ = nanobind::getattr(signals, "getsignal").release();
    default_handler_ = nanobind::getattr(signals, "default_int_handler").release();
    Work::is_interrupted = [] {
      return WithoutGil::has_gil() && get_handler_(SIGINT).is(default_handler_) && PyOS_InterruptOccurred();
    };
  }

 private:
  static inline nanobind::handle get_handler_, default_handler_;
};

// Call once, when the module is imported.
inline void join_interpreter() {
  CtrlC::listen();
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Interrupted&) {
      PyErr_SetNone(PyExc_KeyboardInterrupt);
    }
  });
#ifndef _WIN32
  pthread_atfork(WithoutGil::wait_for_all, nullptr, nullptr);
#endif
}

}  // namespace constrained
