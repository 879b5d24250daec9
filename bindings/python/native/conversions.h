// How text, containers and calls cross between Python and the library.
#pragma once

// Every source must see the same converters, or one type would be converted in two ways.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tileseg::python {

namespace fs = std::filesystem;
namespace nb = nanobind;

/// Releases the GIL for a whole function, which then must not touch a Python object.
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

template <class Work>
auto unlocked(const Work& work) {
  const nb::gil_scoped_release others_may_run;
  return work();
}

/// Names and messages hold file names, which need not be UTF-8.
inline nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeFSDefaultAndSize(bytes.data(), static_cast<Py_ssize_t>(bytes.size())));
}

inline nb::list texts_of(const std::vector<std::string>& all) {
  nb::list texts;
  for (const std::string& each : all) texts.append(text_of(each));
  return texts;
}

/// Makes a request of any kind that calls these functions, of which either may be None. What
/// they or a signal's handler raise passes through the library to the caller.
template <class AnyRequest>
AnyRequest calling_back(nb::handle on_progress, nb::handle before_pass = nb::handle(Py_None)) {
  AnyRequest request;
  request.on_progress = [on_progress](int64_t done, int64_t tiles) {
    if (on_progress.is_none()) return;
    const nb::gil_scoped_acquire gil;
    on_progress(done, tiles);
  };
  request.should_stop = [before_pass] {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!before_pass.is_none()) before_pass();
    return false;
  };
  return request;
}

}  // namespace tileseg::python
