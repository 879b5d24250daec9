#include "batch/case_pipeline.h"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include "batch/unbound_thread.h"
#include "files/process_memory.h"

namespace tileseg {
namespace {

using Status = CaseResult::Status;

class CaseInFlight {
 public:
  CaseInFlight(CaseResult& result, CaseSteps steps) : result_(result), steps_(std::move(steps)) {}

  const CaseResult& result() const { return result_; }

  void end_if_asked(SerialCallbacks& callbacks) {
    const auto ask = [&callbacks] {
      if (callbacks.should_stop()) throw Cancelled();
    };
    if (!steps_.empty() && !attempt(ask)) steps_.clear();
  }

  /// Does nothing once the case has ended. The result records whatever the step throws.
  void take_step(size_t step) {
    if (steps_.empty()) return;
    const bool goes_on = attempt(steps_[step]);
    const auto [read, prepare, predict, write] = result_.step_seconds;
    result_.seconds = read + prepare + predict + write;
    result_.peak_bytes = std::max(result_.peak_bytes, memory_.sample());
    if (goes_on && step + 1 < steps_.size()) return;
    if (goes_on && result_.status == Status::kStopped) result_.status = Status::kWritten;
    steps_.clear();
  }

 private:
  bool attempt(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const Cancelled&) {
      return false;
    } catch (const std::bad_alloc&) {
      result_.error = (result_.inputs.empty() ? result_.name : result_.inputs.front().string()) +
                      ": there is not enough memory for this case";
    } catch (const std::exception& error) {
      result_.error = error.what();
    }
    result_.status = Status::kFailed;
    return false;
  }

  CaseResult& result_;
  CaseSteps steps_;
  PeakMemory memory_;
};

}  // namespace

std::vector<CaseResult> run_cases(std::vector<CaseResult> cases, const CasePipeline& pipeline,
                                  SerialCallbacks& callbacks) {
  using Flight = std::shared_ptr<CaseInFlight>;
  using tbb::filter_mode;
  const UnboundThread on_all_cores;
  callbacks.on_start(std::ssize(cases));
  // A first step that cases take side by side follows at once. Its question is asked here in the
  // cases' order, so that a stop never lets a later case start in place of an earlier one.
  const bool asks_at_start = pipeline.side_by_side.front();
  size_t next = 0;
  const auto start = [&](tbb::flow_control& flow) -> Flight {
    if (next == cases.size()) {
      flow.stop();
      return nullptr;
    }
    CaseResult& result = cases[next];
    const bool runs = result.status == Status::kStopped;
    auto flight = std::make_shared<CaseInFlight>(
        result, runs ? pipeline.steps_of(next, result) : CaseSteps());
    ++next;
    if (asks_at_start) flight->end_if_asked(callbacks);
    return flight;
  };
  auto filters = tbb::make_filter<void, Flight>(filter_mode::serial_in_order, start);
  for (size_t step = 0; step < pipeline.side_by_side.size(); ++step) {
    const auto take_step = [step, asks_at_start, &callbacks](Flight flight) {
      const UnboundThread unbound;  // OpenMP binds each thread that has predicted.
      if (step > 0 || !asks_at_start) flight->end_if_asked(callbacks);
      flight->take_step(step);
      return flight;
    };
    filters &= tbb::make_filter<Flight, Flight>(
        pipeline.side_by_side[step] ? filter_mode::parallel : filter_mode::serial_in_order,
        take_step);
  }
  const auto report = tbb::make_filter<Flight, void>(
      pipeline.reports_in_order ? filter_mode::serial_in_order : filter_mode::serial_out_of_order,
      [&](const Flight& flight) {
        if (flight->result().status != Status::kStopped) callbacks.on_result(flight->result());
      });
  // Each thread that ever predicts gets an OpenMP team of its own, so the arena has no spare ones.
  tbb::task_arena arena(static_cast<int>(
      std::min<int64_t>(pipeline.cases_at_once, tbb::this_task_arena::max_concurrency())));
  arena.execute([&] { tbb::parallel_pipeline(pipeline.cases_at_once, filters & report); });
  return cases;
}

}  // namespace tileseg
