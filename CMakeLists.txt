cmake_minimum_required(VERSION 3.18...3.30)
project(constrained LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
option(CONSTRAINED_WERROR "Treat compiler warnings as errors" OFF)
set(CONSTRAINED_SANITIZE "" CACHE STRING "Build the core under these sanitizers; see fuzz/sanitized")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB SOURCES CONFIGURE_DEPENDS native/bindings/*.cpp native/regex/*.cpp native/lexer/*.cpp native/parser/*.cpp
  native/budget/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${SOURCES})
target_include_directories(_native PRIVATE native)
target_link_libraries(_native PRIVATE Threads::Threads)
if(NOT MSVC)
  target_compile_options(_native PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${CONSTRAINED_WERROR}>:-Werror>)
endif()
if(CONSTRAINED_SANITIZE)
  # No runtime is linked: Python itself is not instrumented, so one has to be preloaded anyway.
  target_compile_options(_native PRIVATE -O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS
    -fsanitize=${CONSTRAINED_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  if(CONSTRAINED_SANITIZE MATCHES address)
    target_sources(_native PRIVATE fuzz/coverage.cpp)
    set_source_files_properties(${SOURCES} PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-pc)
    set_source_files_properties(fuzz/coverage.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  endif()
endif()

install(TARGETS _native LIBRARY DESTINATION constrained)
add_subdirectory(native/logits)
