#include "tileseg/pass_trial.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "cases/cases.h"
#include "files/stopwatch.h"
#include "scan/scan_planner.h"
#include "task/task_run.h"
#include "tools/evaluation/confusion.h"

namespace tileseg {
namespace {

std::vector<Case> spread_over(const std::vector<Case>& cases, size_t count) {
  count = std::min(count, cases.size());
  std::vector<Case> chosen;
  for (size_t i = 0; i < count; ++i) {
    const Case& each = chosen.emplace_back(cases[i * cases.size() / count]);
    if (!each.problem.empty()) throw InputError(each.problem);
  }
  return chosen;
}

/// Numbers are tried at half of all passes, at two and at one for each fold, and at 2 and 1.
std::vector<Passes> usual_settings(const Task& task, int all) {
  int folds = 1;
  for (const Task::Stage& stage : task.stages())
    folds = std::max(folds, static_cast<int>(stage.folder.model.fold_count()));
  std::vector<Passes> settings{{Passes::kAuto}};
  for (const int count : std::set<int, std::greater<>>{all / 2, 2 * folds, folds, 2, 1}) {
    if (count > 0 && count < all) settings.push_back({count});
  }
  return settings;
}

/// Adds a scan to the agreement, unless neither map has the structure.
void add_scan(Agreement& agreement, const Overlap& overlap) {
  const double dice = overlap.dice();
  if (std::isnan(dice)) return;
  agreement.mean_dice += (dice - agreement.mean_dice) / static_cast<double>(++agreement.scans);
  agreement.lowest_dice = std::min(agreement.lowest_dice, dice);
}

class Trial {
 public:
  Trial(const Task& task, const PassTrialOptions& options)
      : task_(task),
        options_(options),
        structures_(task.dataset().predicted_structures()),
        inputs_(find_inputs(task.dataset(), options.scans)),
        cases_(spread_over(inputs_.cases, options.scan_count)),
        planner_(planner_for(task, options.scans)) {
    for (const Structure& structure : structures_) result_.structures.push_back(structure.name);
    for (const Case& each : cases_) {
      result_.scans.push_back(each.name);
      plans_.push_back(planner_.plan(each.inputs));
    }
  }

  /// The first run is the one that all others are compared with.
  const TriedSetting& run(const std::string& name, Passes passes, bool mirror) {
    SessionOptions settings = options_.session;
    settings.predictor.passes = passes;
    settings.predictor.mirror = mirror;
    Session session(settings);
    warn_once(session.load(task_).warnings());
    TriedSetting tried{.name = name, .agreements = std::vector<Agreement>(structures_.size())};
    RunReport total;
    for (size_t i = 0; i < cases_.size(); ++i) {
      if (options_.on_run) options_.on_run(name, cases_[i].name);
      const ScanResult found = segment(session, i, tried.seconds);
      total.tiles += found.report.tiles;
      total.passes += found.report.passes;
      if (result_.settings.empty()) full_.push_back(found.labels);
      const Confusion confusion(full_[i], found.labels, /*ignored=*/std::nullopt);
      for (size_t k = 0; k < structures_.size(); ++k)
        add_scan(tried.agreements[k], confusion.overlap(structures_[k]));
    }
    tried.passes_per_tile =
        static_cast<double>(total.passes) / static_cast<double>(std::max<int64_t>(1, total.tiles));
    return result_.settings.emplace_back(std::move(tried));
  }

  const PassTrial& result() const { return result_; }

 private:
  ScanResult segment(Session& session, size_t index, double& seconds) {
    const Scan scan = planner_.read(cases_[index].inputs, plans_[index]);
    warn_once(scan.warnings);
    try {
      const Stopwatch watch(seconds);
      ScanResult found = session.run(task_, image_for(task_, scan));
      warn_once(found.warnings);
      return found;
    } catch (const InputError& error) {
      throw InputError(cases_[index].inputs.front().string() + ": " + error.what());
    }
  }

  void warn_once(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (warned_.insert(warning).second && options_.on_warning) options_.on_warning(warning);
    }
  }

  const Task& task_;
  const PassTrialOptions& options_;
  std::vector<Structure> structures_;
  FoundInputs inputs_;
  std::vector<Case> cases_;
  ScanPlanner planner_;
  std::vector<ScanPlan> plans_;
  std::vector<LabelMap> full_;
  std::set<std::string> warned_;
  PassTrial result_;
};

}  // namespace

PassTrial try_passes(const Task& task, const PassTrialOptions& options) {
  if (options.scan_count < 1) throw OptionError("a trial needs at least one scan");
  Trial trial(task, options);
  const bool mirror = options.session.predictor.mirror;
  const auto all = static_cast<int>(std::ceil(trial.run("all", {}, mirror).passes_per_tile));
  if (!options.settings.empty()) {
    for (const Passes passes : options.settings) trial.run(to_string(passes), passes, mirror);
  } else if (all > 1) {
    for (const Passes passes : usual_settings(task, all))
      trial.run(to_string(passes), passes, mirror);
    const auto mirrors = [&](const Task::Stage& stage) {
      const auto index = static_cast<size_t>(&stage - task.stages().data());
      return task.options_for(index, options.session.predictor).mirror &&
             !stage.folder.model.pipeline().mirror_axes.empty();
    };
    if (std::ranges::any_of(task.stages(), mirrors)) trial.run("no mirror", {}, false);
  }
  return trial.result();
}

}  // namespace tileseg
