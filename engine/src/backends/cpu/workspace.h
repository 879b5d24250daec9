// Scratch memory that the layers of one executor take turns to use.
#pragma once

#include "support/parallel.h"
#include "tileseg/volume.h"

namespace tileseg::cpu {

/// Equal, aligned slices of memory, one for each thread.
struct ThreadScratch {
  float* data;
  int64_t stride;
  float* operator[](int thread) const { return data + thread * stride; }
};

/// Grows to the largest request. What a call returns is valid until the same call is made again.
class Workspace {
 public:
  float* shared(int64_t floats) { return grow(shared_, floats); }

  ThreadScratch per_thread(int64_t floats) {
    constexpr int64_t kPage = 1024;
    const int64_t stride = ceil_div(floats, kPage) * kPage;
    return {grow(per_thread_, stride * thread_count()), stride};
  }

 private:
  static float* grow(Buffer<float>& buffer, int64_t floats) {
    constexpr int64_t kHugePage = int64_t{1} << 19U;
    if (buffer.size() < floats) {
      buffer = {};
      buffer = Buffer<float>(ceil_div(floats, kHugePage) * kHugePage);
    }
    return buffer.data();
  }

  Buffer<float> shared_;
  Buffer<float> per_thread_;
};

}  // namespace tileseg::cpu
