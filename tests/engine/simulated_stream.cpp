#include "engine/simulated_stream.h"

#include <ATen/record_function.h>
#include <c10/core/InferenceMode.h>

namespace tileseg {

SimulatedStream& SimulatedStream::get() {
  static auto* stream = new SimulatedStream;  // Tensors may be freed after main() has ended.
  return *stream;
}

void SimulatedStream::enqueue(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  pending_.push_back(std::move(work));
}

int64_t SimulatedStream::mark() {
  const std::scoped_lock lock(mutex_);
  return done_ + std::ssize(pending_);
}

void SimulatedStream::wait_for(int64_t mark) {
  const std::scoped_lock lock(mutex_);
  ++waits_;
  run_until(mark);
}

int64_t SimulatedStream::waits() {
  const std::scoped_lock lock(mutex_);
  return waits_;
}

void SimulatedStream::run_until(int64_t mark) {
  const std::scoped_lock lock(mutex_);
  const c10::InferenceMode may_write_any_tensor;
  const at::DisableRecordFunctionGuard already_recorded;
  while (done_ < mark) {
    const std::function<void()> work = std::move(pending_.front());
    pending_.pop_front();
    ++done_;
    work();
  }
}

}  // namespace tileseg
