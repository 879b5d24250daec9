#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <iostream>

#include "arguments.h"
#include "progress.h"
#include "tileseg/inspect.h"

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

int run(const PredictCommand& command) {
  command.predictor.check();
  command.batch.check();
  const ModelFolder model = load_model_folder(model_folder_of(command), command.load);
  for (const std::string& warning : model.warnings) std::cerr << "warning: " << warning << '\n';
  Predictor predictor(model.model, command.predictor);
  std::cout << model.configuration << (model.folds.size() == 1 ? ", fold" : ", folds");
  for (const std::string& fold : model.folds) std::cout << ' ' << fold;
  std::cout << ", on " << to_string(command.predictor.device) << ", " << predictor.backend_name()
            << '\n'
            << std::flush;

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
