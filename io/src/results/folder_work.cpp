#include "results/folder_work.h"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <chrono>

#include "paths.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

void attempt(CaseResult& result, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  try {
    work();
    result.status = CaseResult::Status::kWritten;
  } catch (const std::bad_alloc&) {
    result.error = result.name + ": there is not enough memory for this case";
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

fs::path given_or_usual(const fs::path& given, const fs::path& usual) {
  return given.empty() && is_present(usual) ? usual : given;
}

void ProtectedInputs::add(const fs::path& input) {
  if (!input.empty()) paths_.insert(real_path(input));
}

void ProtectedInputs::refuse(const fs::path& output) const {
  if (paths_.contains(real_path(output))) {
    throw OutputError(output.string() +
                      " is an input and would be overwritten; choose another output");
  }
}

std::vector<CaseResult> run_cases(std::vector<CaseResult> cases, int workers,
                                  const BatchCallbacks& callbacks,
                                  const std::function<void(size_t, CaseResult&)>& work) {
  constexpr int kUsualWorkers = 8;
  if (workers <= 0) workers = std::min(available_resources().cores, kUsualWorkers);
  if (callbacks.on_start) callbacks.on_start(std::ssize(cases));
  size_t next = 0;
  const auto start = [&](tbb::flow_control& flow) {
    if (next == cases.size()) flow.stop();
    return next++;
  };
  const auto run = [&](size_t index) {
    attempt(cases[index], [&] { work(index, cases[index]); });
    return index;
  };
  const auto report = [&](size_t index) {
    if (callbacks.on_result) callbacks.on_result(cases[index]);
  };
  using tbb::filter_mode;
  tbb::task_arena(std::min(workers, tbb::this_task_arena::max_concurrency())).execute([&] {
    tbb::parallel_pipeline(
        workers, tbb::make_filter<void, size_t>(filter_mode::serial_in_order, start) &
                     tbb::make_filter<size_t, size_t>(filter_mode::parallel, run) &
                     tbb::make_filter<size_t, void>(filter_mode::serial_in_order, report));
  });
  return cases;
}

}  // namespace tileseg
