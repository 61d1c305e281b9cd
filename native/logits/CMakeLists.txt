nanobind_add_module(_logits NOMINSIZE NB_SUPPRESS_WARNINGS
  bindings.cpp candidates.cpp dispatch.cpp masking.cpp selection.cpp
  isa/avx2.cpp isa/avx512.cpp isa/neon.cpp isa/portable.cpp)
target_include_directories(_logits PRIVATE ..)

if(NOT MSVC)
  target_compile_options(_logits PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${CONSTRAINED_WERROR}>:-Werror>)
  # Only these two files may hold instructions that some processors lack.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
    target_compile_definitions(_logits PRIVATE CONSTRAINED_AVX)
    set_source_files_properties(isa/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
    set_source_files_properties(isa/avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mfma")
  endif()
endif()

install(TARGETS _logits LIBRARY DESTINATION constrained)
