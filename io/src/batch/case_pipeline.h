// Runs many cases through the same steps, with different cases in different steps at one time. The
// batch and the tools for finished predictions both run their cases here.
#pragma once

#include <mutex>

#include "tileseg/batch.h"

namespace tileseg {

/// Lets any thread call a caller's callbacks, which then take turns. Empty ones do nothing.
class SerialCallbacks {
 public:
  explicit SerialCallbacks(const BatchCallbacks& given) : given_(given) {}

  void on_start(int64_t cases) { call(given_.on_start, cases); }
  void on_progress(const std::string& name, int64_t done, int64_t tiles) {
    call(given_.on_progress, name, done, tiles);
  }
  void on_result(const CaseResult& result) { call(given_.on_result, result); }
  bool should_stop() {
    const std::scoped_lock lock(mutex_);
    return given_.should_stop && given_.should_stop();
  }

 private:
  template <class Callback, class... Arguments>
  void call(const Callback& callback, const Arguments&... arguments) {
    const std::scoped_lock lock(mutex_);
    if (callback) callback(arguments...);
  }

  const BatchCallbacks& given_;
  std::mutex mutex_;
};

/// One case's work for each step. It is destroyed as soon as the case ends, which frees its memory.
using CaseSteps = std::vector<std::function<void()>>;

struct CasePipeline {
  int64_t cases_at_once = 1;
  /// For each step, whether several cases may be in it at once. Otherwise they take it in order.
  std::vector<bool> side_by_side;
  /// Whether cases are reported in their order. Otherwise each is reported when it ends.
  bool reports_in_order = false;
  /// Makes the steps for the case with this index. They add to its result as they go.
  std::function<CaseSteps(size_t index, CaseResult&)> steps_of;
};

/// Runs the cases whose status is kStopped, and only reports the others. A case whose steps all
/// return is kWritten, unless they have set another status. One whose step throws is kFailed, or
/// stays kStopped if that is Cancelled. `should_stop` is asked before every step.
std::vector<CaseResult> run_cases(std::vector<CaseResult> cases, const CasePipeline& pipeline,
                                  SerialCallbacks& callbacks);

}  // namespace tileseg
