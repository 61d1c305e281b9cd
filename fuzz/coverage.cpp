// Lets libFuzzer see which parts of the core ran. GCC has only the trace-pc hook, and libFuzzer reads
// only counters, so this turns one into the other.
#include <cstdint>

extern "C" {

// Null unless a fuzzer is loaded.
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_cov_8bit_counters_init(uint8_t*, uint8_t*);
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_cov_pcs_init(const uintptr_t*, const uintptr_t*);

constexpr unsigned kBits = 16, kCounters = 1 << kBits;
static uint8_t counters[kCounters];
static uintptr_t places[2 * kCounters];  // libFuzzer wants an address and flags for each counter.

[[gnu::visibility("hidden")]] void __sanitizer_cov_trace_pc() {
  auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++counters[place * 0x9E3779B97F4A7C15 >> (64 - kBits)];
}

[[gnu::constructor]] static void announce_counters() {
  if (!__sanitizer_cov_8bit_counters_init) return;
  __sanitizer_cov_8bit_counters_init(counters, counters + kCounters);
  __sanitizer_cov_pcs_init(places, places + 2 * kCounters);
}
}
