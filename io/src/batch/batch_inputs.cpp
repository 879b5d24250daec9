#include "batch/batch_inputs.h"

#include <set>

#include "batch/output_folder.h"

namespace tileseg {
namespace {

std::vector<const ModelFolder*> folders_of(const ModelSet& models) {
  std::vector<const ModelFolder*> folders;
  folders.reserve(models.stages().size());
  for (const ModelSet::Stage& stage : models.stages()) folders.push_back(&stage.folder);
  return folders;
}

}  // namespace

BatchInputs::BatchInputs(const ModelSet& models, const BatchOptions& options,
                         const OutputPlan& outputs)
    : planner(folders_of(models), options.reorient, options.any_modality),
      cases(find_cases(models.first_member(), options, outputs.extras, &passed_over)),
      scans(cases.size()),
      warnings(cases.size()) {
  check_output_folder(models.first_member(), options);
  std::set<std::string> announced;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].done || !cases[i].problem.empty()) continue;
    try {
      scans[i] = planner.plan(cases[i].inputs);
    } catch (const InputError& error) {
      cases[i].problem = error.what();
    }
    const std::string notice = planner.turn_notice(scans[i]);
    if (!notice.empty() && announced.insert(scans[i].turned_to).second)
      warnings[i].push_back(cases[i].inputs.front().string() + ": " + notice);
  }
}

}  // namespace tileseg
