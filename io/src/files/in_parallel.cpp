#include "files/in_parallel.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "tileseg/options.h"

namespace tileseg {

void in_parallel(int64_t count, const std::function<void(int64_t)>& work, int most_threads) {
  if (count == 1 || most_threads == 1) {
    for (int64_t index = 0; index < count; ++index) work(index);
    return;
  }
  // TBB prints a warning if it is asked for more threads than it has.
  tbb::task_arena arena(std::min({most_threads, thread_count(), tbb::info::default_concurrency()}));
  arena.execute([&] { tbb::parallel_for(int64_t{0}, count, work); });
}

}  // namespace tileseg
