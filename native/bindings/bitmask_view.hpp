// A caller's bitmask, checked and held while the core writes to it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <span>
#include <string>

namespace constrained {

class BitmaskView {
 public:
  BitmaskView(nanobind::handle array, size_t rows, size_t least_words) {
    // The buffer protocol is several times quicker than DLPack, which torch's tensors need.
    bool is_buffer = PyObject_CheckBuffer(array.ptr());
    Layout layout = is_buffer ? from_buffer(array) : from_dlpack(array);
    if (layout.dimensions < 1 || layout.dimensions > 2 || layout.rows != rows || layout.words < least_words) {
      throw nanobind::value_error(("the bitmask must be " + std::to_string(rows) + " row(s) of at least " +
                                   std::to_string(least_words) + " int32 words, a bit for each token")
                                      .c_str());
    }
    if (!layout.contiguous || reinterpret_cast<uintptr_t>(data_) % 4 || row_stride_ % 4) {
      throw nanobind::value_error("the words of a bitmask's row must be contiguous and aligned");
    }
    words_ = layout.words;
  }

  std::span<uint32_t> row(size_t at) const {
    return {reinterpret_cast<uint32_t*>(data_ + static_cast<ptrdiff_t>(at) * row_stride_), words_};
  }

 private:
  struct Layout {
    size_t dimensions, rows = 0, words = 0;
    bool contiguous = false;
  };
  struct Buffer : Py_buffer {
    Buffer() { obj = nullptr; }
    ~Buffer() { PyBuffer_Release(this); }
  };

  [[noreturn]] static void refuse_type() {
    throw nanobind::type_error("the bitmask must be a writable int32 array on the CPU");
  }

  template <class Size>
  Layout layout_of(size_t dimensions, const Size* shape, const Size* strides, ptrdiff_t stride_unit) {
    if (dimensions < 1 || dimensions > 2) return {dimensions};
    size_t last = dimensions - 1;
    row_stride_ = last ? strides[0] * stride_unit : 0;
    return {dimensions, last ? static_cast<size_t>(shape[0]) : 1, static_cast<size_t>(shape[last]),
            shape[last] < 2 || strides[last] * stride_unit == 4};
  }

  Layout from_buffer(nanobind::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS)) {
      PyErr_Clear();
      refuse_type();
    }
    std::string_view format = buffer_.format;
    if (buffer_.itemsize != 4 || (format != "i" && format != "l") || (buffer_.ndim && !buffer_.strides))
      refuse_type();
    data_ = static_cast<std::byte*>(buffer_.buf);
    return layout_of(static_cast<size_t>(buffer_.ndim), buffer_.shape, buffer_.strides, 1);
  }

  Layout from_dlpack(nanobind::handle array) {
    if (!nanobind::try_cast(array, tensor_, false) || !tensor_.is_valid()) refuse_type();
    data_ = reinterpret_cast<std::byte*>(tensor_.data());
    return layout_of(tensor_.ndim(), tensor_.shape_ptr(), tensor_.stride_ptr(), 4);
  }

  Buffer buffer_;
  nanobind::ndarray<int32_t, nanobind::device::cpu> tensor_;
  std::byte* data_ = nullptr;
  ptrdiff_t row_stride_ = 0;
  size_t words_ = 0;
};

}  // namespace constrained
