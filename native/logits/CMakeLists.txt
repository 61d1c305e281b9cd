add_package_module(_logits
  bindings.cpp candidates.cpp dispatch.cpp history.cpp masking.cpp selection.cpp suffix_automaton.cpp
  isa/avx2.cpp isa/avx512.cpp isa/neon.cpp isa/portable.cpp)

# Only these two files may hold instructions that some processors lack. They use the vector extensions of
# GCC and clang, so MSVC builds the portable kernels alone.
if(NOT MSVC AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  target_compile_definitions(_logits PRIVATE CONSTRAINED_AVX)
  set_source_files_properties(isa/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(isa/avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mfma")
endif()
