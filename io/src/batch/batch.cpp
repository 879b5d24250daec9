#include "tileseg/batch.h"

#include "batch/case_run.h"
#include "batch/output_folder.h"
#include "batch/report_writer.h"
#include "batch/unbound_thread.h"

namespace tileseg {
namespace {

void check_previous_stage(const Task& task, const BatchOptions& options) {
  const ModelFolder* cascade = task.cascade_that_needs_labels();
  if (cascade == nullptr && !options.previous_stage.empty())
    throw OptionError("the model is no cascade, so it takes no `previous_stage`");
  if (cascade != nullptr && options.previous_stage.empty()) {
    throw OptionError("the model is a cascade: it needs its '" + cascade->previous_stage +
                      "' stage, or that stage's results");
  }
}

void check_probabilities(const Task& task, const BatchOptions& options) {
  const auto refuse_if = [&](bool is_asked, const std::string& option) {
    if (is_asked && task.definition() != nullptr)
      throw OptionError("a task file's steps work on labels, so it takes no `" + option + "`");
  };
  refuse_if(options.save_probabilities, "save_probabilities");
  refuse_if(options.probability_store, "probability_store");
  refuse_if(options.save_uncertainty, "save_uncertainty");
  refuse_if(!options.probability_maps.empty(), "probability_maps");
}

BatchInputs checked_inputs(const ModelSet& models, const BatchOptions& options,
                           const OutputPlan& outputs) {
  options.check();
  check_previous_stage(models.task(), options);
  check_probabilities(models.task(), options);
  return {models, options, outputs};
}

/// What is known of a batch before it runs.
struct Setup {
  Setup(const ModelSet& models, const BatchOptions& options)
      : outputs(models.task(), options), inputs(checked_inputs(models, options, outputs)) {}

  OutputPlan outputs;
  BatchInputs inputs;
};

/// The results before any case has run. Those that are still to run are kStopped.
std::vector<CaseResult> results_at_start(const BatchInputs& inputs, const BatchPlan& plan) {
  using Status = CaseResult::Status;
  std::vector<CaseResult> results;
  results.reserve(inputs.cases.size());
  for (size_t i = 0; i < inputs.cases.size(); ++i) {
    const Case& files = inputs.cases[i];
    const Status unless_done = plan.cases[i].error.empty() ? Status::kStopped : Status::kFailed;
    results.push_back({.name = files.name,
                       .inputs = files.inputs,
                       .output = files.output,
                       .status = files.done ? Status::kSkipped : unless_done,
                       .error = plan.cases[i].error,
                       .warnings = inputs.warnings[i],
                       .orientation = inputs.scans[i].orientation,
                       .turned_to = inputs.scans[i].turned_to});
  }
  return results;
}

/// Reads, predicts and writes different cases at the same time.
std::vector<CaseResult> run_pipeline(const BatchContext& batch) {
  const auto steps_of = [&batch](size_t index, CaseResult& result) {
    const auto run = std::make_shared<CaseRun>(batch, index, result);
    return CaseSteps{[run] { run->read(); }, [run] { run->predict(); }, [run] { run->write(); }};
  };
  const MemoryBudget& budget = batch.budget;
  return run_cases(results_at_start(batch.inputs, budget.plan()),
                   {.cases_at_once = budget.plan().cases_at_once,
                    .side_by_side = {budget.runs_side_by_side(batch.options.readers),
                                     budget.runs_side_by_side(1),
                                     budget.runs_side_by_side(batch.options.writers)},
                    .steps_of = steps_of},
                   batch.callbacks);
}

}  // namespace

std::vector<ListedCase> list_cases(const ModelFolder& model, const std::filesystem::path& input) {
  std::vector<ListedCase> listed;
  for (const Case& each : find_inputs(dataset_of(model), {.input = input}).cases) {
    if (!each.problem.empty()) throw InputError(each.problem);
    listed.push_back({each.inputs});
  }
  return listed;
}

std::vector<const CaseResult*> review_order(const std::vector<CaseResult>& results) {
  std::multimap<double, const CaseResult*, std::greater<>> by_entropy;
  for (const CaseResult& result : results) {
    if (result.uncertainty) by_entropy.emplace(result.uncertainty->entropy, &result);
  }
  std::vector<const CaseResult*> order;
  order.reserve(by_entropy.size());
  for (const auto& entry : by_entropy) order.push_back(entry.second);
  return order;
}

BatchPlan plan_batch(const ModelSet& models, const BatchOptions& options) {
  const UnboundThread on_all_cores;
  const Setup setup(models, options);
  return MemoryBudget(setup.inputs, models, setup.outputs, options).plan();
}

std::vector<CaseResult> predict_batch(ModelSet& models, const BatchOptions& options,
                                      const BatchCallbacks& callbacks) {
  const UnboundThread on_all_cores;
  const Setup setup(models, options);
  std::optional<ReportWriter> report;
  if (!options.report.empty()) report.emplace(models, options, setup.inputs);
  set_up_output_folder(models.first_member(), options, setup.inputs, setup.outputs.files);
  release_working_memory(models);
  const MemoryBudget budget(setup.inputs, models, setup.outputs, options);
  if (report) report->begin(budget.plan().memory_limit);
  if (callbacks.on_notice) std::ranges::for_each(budget.plan().notices, callbacks.on_notice);
  if (callbacks.on_passed_over) callbacks.on_passed_over(setup.inputs.passed_over);

  ReplicaPool replicas(models.replica_count());
  SerialCallbacks serial(callbacks);
  std::vector<CaseResult> results =
      run_pipeline({models, replicas, options, setup.inputs, setup.outputs, budget, serial});
  if (report) report->end(results, budget.plan().memory_limit);
  return results;
}

}  // namespace tileseg
