#include "tileseg/volume.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "support/boxes.h"
#include "tileseg/blocks.h"
#include "tileseg/errors.h"

namespace tileseg {

std::string to_string(const Shape& shape) {
  return std::to_string(shape[0]) + "x" + std::to_string(shape[1]) + "x" + std::to_string(shape[2]);
}

int64_t value_count(const Shape& shape, int64_t channels) {
  constexpr int64_t kMostValues = int64_t{1} << 48U;
  int64_t count = 1;
  for (const int64_t size : {channels, shape[0], shape[1], shape[2]}) {
    if (size < 1 || size > kMostValues / count) {
      throw InputError("an image cannot have " + std::to_string(channels) + " channels of " +
                       to_string(shape) + " voxels");
    }
    count *= size;
  }
  return count;
}

VolumeSource source_of(const Image& image) {
  if (image.voxels.size() != value_count(image.shape, image.channels))
    throw InputError("the image does not have " + to_string(image.shape) + " voxels");
  const auto read = [image](const Box& box, std::span<float> values) {
    for (int64_t channel = 0; channel < image.channels; ++channel) {
      copy_shared(&image.voxels[channel * voxel_count(image.shape)], {{}, image.shape},
                  &values[channel * voxel_count(box.shape)], box);
    }
  };
  return {image.channels, image.shape, image.spacing, read};
}

std::shared_ptr<void> allocate_bytes(size_t count) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kHugePage = size_t{2} << 20U;
  if (count < kHugePage) {
    void* memory = std::aligned_alloc(kCacheLine, (count / kCacheLine + 1) * kCacheLine);
    if (memory == nullptr) throw std::bad_alloc();
    return {memory, std::free};
  }
  // A mapping of its own goes back to the system when freed, so batches do not fragment the heap.
  const size_t mapped = count + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  void* aligned = base;
  size_t space = mapped;
  std::align(kHugePage, count, aligned, space);
#ifdef MADV_HUGEPAGE
  madvise(aligned, count, MADV_HUGEPAGE);  // advice only: small pages work too
#endif
  return {aligned, [base, mapped](void*) { munmap(base, mapped); }};
}

}  // namespace tileseg
