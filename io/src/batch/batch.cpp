#include "tileseg/batch.h"

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "batch/case_run.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// The record of the call that nnU-Net leaves beside its results, with its keys.
std::string arguments_json(const BatchOptions& options) {
  using Json = nlohmann::json;
  const Json arguments{
      {"list_of_lists_or_source_folder", options.input.string()},
      {"output_folder_or_list_of_truncated_output_files", options.output.string()},
      {"save_probabilities", options.save_probabilities},
      {"overwrite", !options.continue_prediction},
      {"num_processes_preprocessing", options.readers},
      {"num_processes_segmentation_export", options.writers},
      {"folder_with_segs_from_prev_stage",
       options.previous_stage.empty() ? Json() : Json(options.previous_stage.string())},
      {"num_parts", options.parts},
      {"part_id", options.part}};
  return arguments.dump(4, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

/// Makes the output folder, shows that it can be written, and puts into a folder of results the
/// files that nnU-Net's ensembling and postprocessing look for.
void set_up_output(const ModelFolder& model, const BatchOptions& options) {
  const bool single_file = writes_single_file(options);
  const fs::path folder = single_file ? options.output.parent_path() : options.output;
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) throw OutputError(folder.string() + ": cannot make this folder: " + error.message());
  StagedFiles files(folder);
  if (single_file) return;
  files.write_text(folder / "dataset.json", model.dataset_json);
  files.write_text(folder / "plans.json", model.plans_json);
  files.write_text(folder / "predict_from_raw_data_args.json", arguments_json(options));
  files.commit(folder / "plans.json");
}

}  // namespace

void BatchOptions::check() const {
  if (input.empty() || output.empty()) throw OptionError("the input and the output must be named");
  if (parts < 1 || part < 0 || part >= parts) {
    throw OptionError("parts count from 0, so there is no part " + std::to_string(part) + " of " +
                      std::to_string(parts));
  }
  if (memory_limit < 0) throw OptionError("the memory limit cannot be negative");
  if (readers < 0 || writers < 0)
    throw OptionError("the numbers of readers and writers cannot be negative");
}

BatchPlan plan_batch(const ModelFolder& model, const Predictor& predictor,
                     const BatchOptions& options) {
  options.check();
  return MemoryBudget(find_cases(model, options), model, predictor, options).plan();
}

std::vector<CaseResult> predict_batch(const ModelFolder& model, Predictor& predictor,
                                      const BatchOptions& options,
                                      const BatchCallbacks& callbacks) {
  options.check();
  const std::vector<Case> cases = find_cases(model, options);
  set_up_output(model, options);
  const MemoryBudget budget(cases, model, predictor, options);
  if (callbacks.on_start) callbacks.on_start(std::ssize(cases));

  using Run = std::shared_ptr<CaseRun>;
  using tbb::filter_mode;
  std::vector<CaseResult> results;
  std::mutex reporting;
  size_t next = 0;
  // On the CPU, preparing waits its turn: it would only take cores from the network.
  const bool prepare_ahead = predictor.options().device.type != Device::Type::kCpu;
  const auto mode_for = [](int workers) {
    return workers > 1 ? filter_mode::parallel : filter_mode::serial_in_order;
  };

  const auto start = [&](tbb::flow_control& flow) -> Run {
    if (const size_t index = next++; index < cases.size())
      return std::make_shared<CaseRun>(cases[index], index, model, budget, options);
    flow.stop();
    return nullptr;
  };
  const auto read = [&](Run run) {
    run->read();
    if (prepare_ahead) run->prepare();
    return run;
  };
  const auto predict = [&](Run run) {
    run->predict(predictor, [&](int64_t done, int64_t tiles) {
      const std::scoped_lock lock(reporting);
      if (callbacks.on_progress) callbacks.on_progress(run->result().name, done, tiles);
    });
    return run;
  };
  const auto write = [](Run run) {
    run->write();
    return run;
  };
  const auto report = [&](const Run& run) {
    const std::scoped_lock lock(reporting);
    results.push_back(run->result());
    if (callbacks.on_result) callbacks.on_result(results.back());
  };
  // Each thread that ever predicts gets an OpenMP team of its own, so there are no more than
  // needed.
  tbb::task_arena arena(static_cast<int>(
      std::min<int64_t>(budget.plan().cases_at_once, tbb::this_task_arena::max_concurrency())));
  arena.execute([&] {
    tbb::parallel_pipeline(budget.plan().cases_at_once,
                           tbb::make_filter<void, Run>(filter_mode::serial_in_order, start) &
                               tbb::make_filter<Run, Run>(mode_for(options.readers), read) &
                               tbb::make_filter<Run, Run>(filter_mode::serial_in_order, predict) &
                               tbb::make_filter<Run, Run>(mode_for(options.writers), write) &
                               tbb::make_filter<Run, void>(filter_mode::serial_in_order, report));
  });
  return results;
}

}  // namespace tileseg
