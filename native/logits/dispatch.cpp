// Chooses the instruction set at run time, so one wheel serves old and new processors.

#include <atomic>
#include <stdexcept>
#include <string>

#include "logits/kernels.hpp"

namespace constrained::logits {
namespace {

std::atomic<const Kernels*>& chosen() {
  static std::atomic<const Kernels*> kernels = supported_kernels().front();
  return kernels;
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported;
#if defined(CONSTRAINED_AVX)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")) supported.push_back(&kAvx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) supported.push_back(&kAvx2);
#elif defined(__aarch64__)
  supported.push_back(&kNeon);  // Every 64-bit ARM processor has it.
#endif
  supported.push_back(&kPortable);
  return supported;
}

const Kernels& kernels() { return *chosen().load(std::memory_order_relaxed); }

void use_kernels(std::string_view name) {
  for (const Kernels* candidate : supported_kernels()) {
    if (name == candidate->name) return chosen().store(candidate, std::memory_order_relaxed);
  }
  throw std::invalid_argument("this processor has no instruction set named " + std::string(name));
}

}  // namespace constrained::logits
