#include "batch/batch_inputs.h"

#include <set>

#include "batch/output_folder.h"
#include "batch/recipe.h"
#include "files/digest.h"
#include "task/task_run.h"

namespace tileseg {
namespace {

std::vector<std::filesystem::path> files_of(const ModelSet& models, const OutputPlan& outputs) {
  std::vector<std::filesystem::path> files{outputs.postprocessing.file()};
  for (const auto& [folder, feeds_next] : models.stages()) {
    // A zip is one of the folders on the way.
    for (auto path = folder.path; path.has_relative_path(); path = path.parent_path())
      files.push_back(path);
    for (const std::string& fold : folder.folds)
      files.push_back(folder.path / ("fold_" + fold) / folder.checkpoint);
    files.insert(files.end(), folder.networks.begin(), folder.networks.end());
  }
  return files;
}

}  // namespace

BatchInputs::BatchInputs(const ModelSet& models, const BatchOptions& options,
                         const OutputPlan& outputs)
    : CaseList(
          find_cases(models.first_member(), options, outputs.files, files_of(models, outputs))),
      planner(planner_for(models.task(), options)),
      recipe(recipe_of(models, options, planner, outputs.postprocessing)),
      postprocessing_file(outputs.postprocessing.file()),
      scans(cases.size()) {
  if (outputs.needs.consensus.fold_labels && models.predictor(0, 0).options().passes != Passes()) {
    throw OptionError(
        "`save_uncertainty` compares the folds' own results, so it needs `passes=all`");
  }
  const std::vector<std::string> about_models = models.task().notices(outputs.postprocessing);
  notices.insert(notices.begin(), about_models.begin(), about_models.end());
  check_output_folder(models.first_member(), options, guard);
  const OverwriteOrder order(options.output, digest_of_text(recipe));
  std::vector<std::string> objections;
  for (Case& each : cases) {
    EarlierResults& found =
        earlier.emplace_back(weigh_earlier_results(each, guard, recipe, order, options));
    warnings.push_back(std::move(found.warnings));
    std::ranges::move(found.objections, std::back_inserter(objections));
  }
  refuse_run(objections);
  std::set<std::string> announced;
  bool has_named_unit = false;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].done || !cases[i].problem.empty()) continue;
    try {
      scans[i] = planner.plan(cases[i].inputs);
      if (const std::string objection = outputs.objection_to(scans[i].header); !objection.empty())
        throw InputError(cases[i].inputs.front().string() + ": " + objection);
    } catch (const InputError& error) {
      cases[i].problem = error.what();
    }
    // A long run should say this before it starts.
    if (!scans[i].unit_notice.empty() && !std::exchange(has_named_unit, true))
      notices.push_back("For " + cases[i].name + ", " + scans[i].unit_notice);
    const std::string notice = planner.turn_notice(scans[i]);
    if (!notice.empty() && announced.insert(scans[i].turned_to).second)
      warnings[i].push_back(cases[i].inputs.front().string() + ": " + notice);
  }
}

}  // namespace tileseg
