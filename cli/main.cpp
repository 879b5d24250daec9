#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <iostream>

#include "arguments.h"
#include "progress.h"
#include "tileseg/inspect.h"
#include "tileseg/resources.h"

namespace tileseg::cli {
namespace {

constexpr int kSomeCaseFailed = 1;
constexpr int kWrongCallOrModel = 2;

std::filesystem::path model_folder_of(const PredictCommand& command) {
  if (!command.model_folder.empty()) return command.model_folder;
  const char* results = std::getenv("nnUNet_results");
  if (results == nullptr || *results == '\0') {
    throw OptionError("-d needs the environment variable nnUNet_results; set it, or use -m FOLDER");
  }
  return find_model_folder(results, command.model_name);
}

/// Returns the exit status.
int print_plan(const BatchPlan& plan) {
  int status = 0;
  int64_t tiles = 0;
  int64_t passes = 0;
  for (const CasePlan& each : plan.cases) {
    const bool too_large = each.peak_bytes > plan.memory_limit;
    if (too_large || !each.error.empty()) status = kSomeCaseFailed;
    if (!each.error.empty()) {
      std::cerr << "error: " << each.error << '\n';
    } else if (each.skipped) {
      std::cout << each.name << ": skipped, already there\n";
    } else {
      std::cout << each.name << ": at most " << each.tiles << " tiles, " << each.passes
                << " passes, " << gigabytes(each.peak_bytes)
                << (too_large ? ", which is over the limit\n" : "\n");
    }
    tiles += each.tiles;
    passes += each.passes;
  }
  std::cout << "In all: at most " << tiles << " tiles, " << passes << " passes, "
            << gigabytes(plan.peak_bytes) << "\nThe memory limit is "
            << gigabytes(plan.memory_limit) << "; cases in flight: " << plan.cases_at_once << '\n';
  return status;
}

int run(const PredictCommand& command) {
  command.predictor.check();
  command.batch.check();
  set_thread_count(command.threads > 0 ? command.threads
                                       : std::min(thread_count(), available_resources().cores));
  const ModelFolder model = load_model_folder(model_folder_of(command), command.load);
  for (const std::string& warning : model.warnings) std::cerr << "warning: " << warning << '\n';
  Predictor predictor(model.model, command.predictor);
  std::cout << model.configuration << (model.folds.size() == 1 ? ", fold" : ", folds");
  for (const std::string& fold : model.folds) std::cout << ' ' << fold;
  std::cout << ", on " << to_string(command.predictor.device) << ", " << predictor.backend_name()
            << ", threads: " << thread_count() << '\n'
            << std::flush;
  if (command.dry_run) return print_plan(plan_batch(model, predictor, command.batch));

  ProgressPrinter printer(command.show_progress, command.verbose);
  const std::vector<CaseResult> results =
      predict_batch(model, predictor, command.batch, printer.callbacks());
  const auto count = [&](CaseResult::Status status) {
    return std::ranges::count(results, status, &CaseResult::status);
  };
  std::cout << count(CaseResult::Status::kWritten) << " written, "
            << count(CaseResult::Status::kSkipped) << " skipped, "
            << count(CaseResult::Status::kFailed) << " failed\n";
  return count(CaseResult::Status::kFailed) > 0 ? kSomeCaseFailed : 0;
}

int run(const InspectCommand& command) {
  const Inspection inspection = inspect(command.path, command.load);
  for (const InspectionSection& section : inspection.sections) {
    std::cout << section.title << '\n';
    for (const auto& [label, value] : section.facts) {
      std::cout << "  " << std::left << std::setw(17) << label << value << '\n';
    }
  }
  if (!inspection.load_error.empty()) throw ModelError(inspection.load_error);
  return 0;
}

int run(const ResultCommand& command) { return command.action(); }

int run(const PrintCommand& command) {
  std::cout << command.text;
  return 0;
}

}  // namespace
}  // namespace tileseg::cli

int main(int argc, char** argv) try {
  return std::visit([](const auto& command) { return tileseg::cli::run(command); },
                    tileseg::cli::parse_command({argv + 1, argv + argc}));
} catch (const std::bad_alloc&) {
  std::cerr << "error: there is not enough memory for the model\n";
  return tileseg::cli::kWrongCallOrModel;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return tileseg::cli::kWrongCallOrModel;
}
