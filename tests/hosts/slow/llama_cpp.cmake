# Makes llama-cpp-python quick to compile for the tests, whose model is tiny: no optimization, and
# none of the library that only llama.cpp's own tools use. Pass it as CMAKE_PROJECT_llama.cpp_INCLUDE.
set(LLAMA_BUILD_COMMON OFF)
set(CMAKE_C_FLAGS_RELEASE -O0)
set(CMAKE_CXX_FLAGS_RELEASE -O0)
