cmake_minimum_required(VERSION 3.18...3.30)
project(constrained LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
option(CONSTRAINED_WERROR "Treat compiler warnings as errors" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB SOURCES CONFIGURE_DEPENDS native/*.cpp native/regex/*.cpp native/lexer/*.cpp native/parser/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${SOURCES})
target_include_directories(_native PRIVATE native)
if(NOT MSVC)
  target_compile_options(_native PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${CONSTRAINED_WERROR}>:-Werror>)
endif()

install(TARGETS _native LIBRARY DESTINATION constrained)
add_subdirectory(native/logits)
