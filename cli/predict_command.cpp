#include "predict_command.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "exit_status.h"
#include "messages.h"
#include "process.h"
#include "progress.h"
#include "tileseg/resources.h"
#include "tileseg/session.h"

namespace tileseg::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> model_folders_of(const PredictCommand& command) {
  if (!command.model_folders.empty()) return command.model_folders;
  const char* results = std::getenv("nnUNet_results");
  if (results == nullptr || *results == '\0') {
    throw OptionError("-d needs the environment variable nnUNet_results; set it, or use -m FOLDER");
  }
  if (command.configurations.empty()) return {find_model_folder(results, command.model_name)};
  std::vector<fs::path> folders;
  for (ModelName name = command.model_name; const std::string& each : command.configurations) {
    name.configuration = each;
    folders.push_back(find_model_folder(results, name));
  }
  return folders;
}

void print_models(const ModelSet& models) {
  for (const std::string& warning : models.warnings()) print_warning(warning);
  for (size_t stage = 0; stage < models.stages().size(); ++stage) {
    const ModelFolder& model = models.stages()[stage].folder;
    if (models.task().definition() != nullptr)
      std::cout << model.path.parent_path().filename().string() << ", ";
    std::cout << model.configuration << (model.folds.size() == 1 ? ", fold" : ", folds");
    for (const std::string& fold : model.folds) std::cout << ' ' << fold;
    for (size_t replica = 0; replica < models.replica_count(); ++replica) {
      const Predictor& predictor = models.predictor(replica, stage);
      std::cout << ", on " << to_string(predictor.options().device) << ", "
                << predictor.backend_name();
    }
    std::cout << ", threads: " << thread_count() << '\n' << std::flush;
  }
}

void print_notice(const std::string& notice) {
  std::cout << with_flags(notice) << '\n' << std::flush;
}

void print_passed_over(const std::vector<fs::path>& entries) {
  constexpr size_t kMostNamed = 5;
  if (entries.empty()) return;
  std::cout << "Passed over, as no part of a case:";
  for (const fs::path& entry : std::span(entries).first(std::min(kMostNamed, entries.size())))
    std::cout << (&entry == entries.data() ? " " : ", ") << entry.filename().string();
  if (entries.size() > kMostNamed) std::cout << " and " << entries.size() - kMostNamed << " more";
  std::cout << '\n' << std::flush;
}

/// Returns the exit status.
int print_plan(const BatchPlan& plan) {
  std::ranges::for_each(plan.notices, print_notice);
  print_passed_over(plan.passed_over);
  int status = 0;
  int64_t tiles = 0;
  int64_t passes = 0;
  for (const CasePlan& each : plan.cases) {
    const bool too_large = each.peak_bytes > plan.memory_limit;
    if (too_large || !each.error.empty()) status = kSomethingFailed;
    for (const std::string& warning : each.warnings) print_warning(warning);
    if (!each.error.empty()) {
      print_error(each.error);
    } else if (each.skipped) {
      std::cout << each.name << ": skipped, already there\n";
    } else {
      std::cout << each.name << (each.turned_to.empty() ? "" : ", turned to " + each.turned_to)
                << (each.block ? ", in blocks of " + to_string(each.block.value_or(Shape())) : "")
                << ": at most " << each.tiles << " tiles, " << each.passes << " passes, "
                << gigabytes(each.peak_bytes) << (too_large ? ", which is over the limit\n" : "\n");
    }
    tiles += each.tiles;
    passes += each.passes;
  }
  std::cout << "In all: at most " << tiles << " tiles, " << passes << " passes, "
            << gigabytes(plan.peak_bytes) << "\nThe memory limit is "
            << gigabytes(plan.memory_limit) << "; cases in flight: " << plan.cases_at_once << '\n';
  return status;
}

/// What a run has said beside its cases' results.
struct Remarks {
  size_t warnings = 0;
  size_t passed_over = 0;
};

/// Returns the exit status.
int print_summary(const std::vector<CaseResult>& results, Remarks remarks) {
  using Status = CaseResult::Status;
  const auto count = [&](Status status) {
    return std::ranges::count(results, status, &CaseResult::status);
  };
  if (const std::vector<const CaseResult*> order = review_order(results); order.size() > 1) {
    std::cout << "Most uncertain:";
    for (const CaseResult* result : std::span(order).first(std::min<size_t>(5, order.size())))
      std::cout << (result == order.front() ? " " : ", ") << result->name;
    std::cout << '\n';
  }
  std::cout << count(Status::kWritten) << " written, " << count(Status::kSkipped) << " skipped, "
            << count(Status::kFailed) << " failed";
  if (count(Status::kPartial) > 0) std::cout << ", " << count(Status::kPartial) << " partial";
  if (count(Status::kStopped) > 0)
    std::cout << ", " << count(Status::kStopped) << " stopped; --continue_prediction does the rest";
  for (const CaseResult& result : results) {
    remarks.warnings += result.status == Status::kStopped ? 0 : result.warnings.size();
    remarks.passed_over += result.passed_over.size();
  }
  if (remarks.warnings > 0)
    std::cout << "; " << remarks.warnings << (remarks.warnings == 1 ? " warning" : " warnings");
  if (remarks.passed_over > 0) std::cout << "; " << remarks.passed_over << " passed over";
  std::cout << '\n' << std::flush;
  return count(Status::kFailed) > 0 ? kSomethingFailed : 0;
}

}  // namespace

Task task_of(const PredictCommand& command) {
  if (!command.task_file.empty()) {
    // A dry run writes nothing, so it does not download either.
    return load_task_file(command.task_file, {.offline = command.offline || command.dry_run,
                                              .on_progress = download_printer()});
  }
  if (!command.task.load.networks.empty() && (command.predictor.precision == Precision::kFp16 ||
                                              command.predictor.backend == Backend::kTuned)) {
    throw OptionError(
        "--network runs as it was exported, so it takes neither --precision fp16 nor "
        "--backend tuned");
  }
  return load_task(model_folders_of(command), command.task);
}

std::vector<Device> set_up_devices(const PredictCommand& command) {
  const std::vector<Device> devices =
      command.devices.empty() ? std::vector{Device::best()} : Device::parse_list(command.devices);
  int on_cpu = 0;
  for (PredictorOptions options = command.predictor; const Device& device : devices) {
    options.device = device;
    options.check();
    if (device.type == Device::Type::kCpu) {
      ++on_cpu;
    } else if (options.device_memory_limit > 0) {
      cap_device_memory(device, options.device_memory_limit);
    }
  }
  const int threads =
      command.threads > 0 ? command.threads : std::min(thread_count(), available_resources().cores);
  set_thread_count(std::max(1, threads / std::max(1, on_cpu)));
  return devices;
}

int run_predict(const PredictCommand& command) {
  command.batch.check();
  Session session({.predictor = command.predictor, .devices = set_up_devices(command)});
  const Task task = task_of(command);
  const ModelSet& models = session.load(task);
  print_models(models);
  Remarks remarks{.warnings = models.warnings().size()};
  if (command.batch.save_uncertainty && models.fold_count() == 1) {
    std::cerr << "warning: one fold cannot disagree with itself, so only entropy is written\n";
    ++remarks.warnings;
  }
  if (command.dry_run) return print_plan(session.plan_batch(task, command.batch));

  ProgressPrinter printer(command.show_progress, command.verbose);
  BatchCallbacks callbacks = stopping_on_signals(printer.callbacks());
  callbacks.on_notice = print_notice;
  callbacks.on_passed_over = [&remarks](const std::vector<fs::path>& entries) {
    print_passed_over(entries);
    remarks.passed_over = entries.size();
  };
  std::vector<CaseResult> results;
  callbacks.on_result = [&results, print = callbacks.on_result](const CaseResult& result) {
    print(results.emplace_back(result));
  };
  try {
    results = session.run_batch(task, command.batch, callbacks);
  } catch (const OutputError&) {
    if (!results.empty()) print_summary(results, remarks);  // only the report failed
    throw;
  }
  printer.erase_bar();
  return print_summary(results, remarks);
}

}  // namespace tileseg::cli
