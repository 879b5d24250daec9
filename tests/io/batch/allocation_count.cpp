// Stands before glibc's allocator and, by the linker's --wrap, before tileseg's own mappings.
#include "io/batch/allocation_count.h"

#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace {

std::atomic<int64_t> live_bytes = 0;
std::atomic<int64_t> peak_bytes = 0;

void count(int64_t bytes) {
  const int64_t live = live_bytes += bytes;
  int64_t peak = peak_bytes;
  while (live > peak && !peak_bytes.compare_exchange_weak(peak, live)) {
  }
}

int64_t size_of(void* block) { return static_cast<int64_t>(malloc_usable_size(block)); }

void* counted(void* block) {
  count(size_of(block));
  return block;
}

/// allocate_bytes() maps one huge page more than it hands out, and never touches that.
int64_t used_part(size_t mapped) { return static_cast<int64_t>(mapped) - (int64_t{2} << 20U); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t number, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);
void* __real_mmap(void* place, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void* place, size_t size);

void* malloc(size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(size_t number, size_t size) noexcept { return counted(__libc_calloc(number, size)); }

void* realloc(void* block, size_t size) noexcept {
  const int64_t before = size_of(block);
  void* moved = __libc_realloc(block, size);
  if (moved != nullptr || size == 0) count(size_of(moved) - before);
  return moved;
}

void* memalign(size_t alignment, size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}

void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = memalign(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}

void free(void* block) noexcept {
  count(-size_of(block));
  __libc_free(block);
}

void* __wrap_mmap(void* place, size_t size, int protection, int flags, int file, off_t offset) {
  void* mapped = __real_mmap(place, size, protection, flags, file, offset);
  if (mapped != MAP_FAILED) count(used_part(size));
  return mapped;
}

int __wrap_munmap(void* place, size_t size) {
  count(-used_part(size));
  return __real_munmap(place, size);
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace tileseg {

int64_t peak_allocation_of(const std::function<void()>& work) {
  const int64_t before = peak_bytes = live_bytes.load();
  work();
  return peak_bytes - before;
}

}  // namespace tileseg
