cmake_minimum_required(VERSION 3.18...3.30)
project(constrained LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and the scan would need a tool that clang may come without.
option(CONSTRAINED_WERROR "Treat compiler warnings as errors" OFF)
set(CONSTRAINED_SANITIZE "" CACHE STRING "Build the modules under these sanitizers; see fuzz/sanitized")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# One compiled module of the package. A release build defines NDEBUG, so only the others check assertions.
function(add_package_module name)
  nanobind_add_module(${name} NOMINSIZE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${Python_INCLUDE_DIRS} ${NB_DIR}/include)  # No warnings from these.
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/native)
  if(MSVC)
    target_compile_options(${name} PRIVATE /utf-8 /permissive-)
    target_compile_definitions(${name} PRIVATE NOMINMAX)
  else()
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${CONSTRAINED_WERROR}>:-Werror>)
  endif()
  if(CONSTRAINED_SANITIZE)
    # No runtime is linked: Python itself is not instrumented, so one has to be preloaded anyway.
    target_compile_options(${name} PRIVATE -O1 -g1 -fno-omit-frame-pointer -UNDEBUG -D_GLIBCXX_ASSERTIONS
      -fsanitize=${CONSTRAINED_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION constrained)
endfunction()

file(GLOB SOURCES CONFIGURE_DEPENDS native/bindings/*.cpp native/regex/*.cpp native/lexer/*.cpp native/parser/*.cpp
  native/budget/*.cpp native/memory/*.cpp)
add_package_module(_native ${SOURCES})
target_link_libraries(_native PRIVATE Threads::Threads)
# The fuzzer shares the AddressSanitizer build, and needs to see which code ran.
if(CONSTRAINED_SANITIZE MATCHES address)
  target_sources(_native PRIVATE fuzz/coverage.cpp)
  set_source_files_properties(${SOURCES} PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-pc)
  set_source_files_properties(fuzz/coverage.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()

add_subdirectory(native/logits)
