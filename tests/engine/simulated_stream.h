// The order of work on the simulated device.
//
// Work is put off for as long as CUDA would allow: until something waits for it. So a host that
// reads a result, or reuses a buffer, without having waited gets wrong values every time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

namespace tileseg {

class SimulatedStream {
 public:
  /// There is one, which all threads share, as they share a GPU's default stream.
  static SimulatedStream& get();

  /// `work` must touch the device's memory only through host_alias() or plain pointers.
  void enqueue(std::function<void()> work);
  /// Stands for all the work so far.
  int64_t mark();

  /// Runs the work up to a mark, and counts as one of the host's waits.
  void wait_for(int64_t mark);
  void wait() { wait_for(mark()); }
  /// Runs all the work where a GPU would not wait, but the simulation needs the values.
  void catch_up() { run_until(mark()); }

  int64_t waits();

 private:
  void run_until(int64_t mark);

  std::recursive_mutex mutex_;
  std::deque<std::function<void()>> pending_;
  int64_t done_ = 0;
  int64_t waits_ = 0;
};

}  // namespace tileseg
