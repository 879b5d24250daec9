#include "tileseg/task.h"

#include <algorithm>

#include "files/text.h"
#include "labels/same_labels.h"
#include "task/add_warnings.h"
#include "task/steps/definition.h"
#include "tileseg/model_choice.h"

namespace tileseg {

struct Task::Parts {
  std::vector<Stage> stages;
  Dataset dataset;
  std::vector<std::string> warnings;
  std::shared_ptr<const TaskDefinition> definition;
  std::optional<ModelFolder> representative;  ///< It is a task file's first member.
  std::string choice;  ///< It says what nnU-Net chose, if the task is that choice.
  Postprocessing chosen_postprocessing{std::vector<KeepLargestStep>()};
};

namespace {

std::vector<std::string> channels_of(const Dataset& dataset) {
  std::vector<std::string> names = dataset.channel_names;
  std::ranges::transform(names, names.begin(), lower_case);
  return names;
}

/// Throws OptionError unless the two can run together. Returns a warning if that is in doubt.
std::vector<std::string> compare(const ModelFolder& first, const Dataset& first_dataset,
                                 const ModelFolder& other) {
  const auto require = [&](bool holds, const std::string& difference) {
    if (!holds) {
      throw OptionError(first.path.string() + " and " + other.path.string() +
                        " cannot run together: " + difference);
    }
  };
  require(first.model.pipeline().channels.size() == other.model.pipeline().channels.size(),
          "they take different numbers of channels");
  const Dataset other_dataset = dataset_of(other);
  const std::vector<std::string> ours = channels_of(first_dataset);
  const std::vector<std::string> theirs = channels_of(other_dataset);
  require(ours == theirs || !std::ranges::is_permutation(ours, theirs),
          "they take their channels in different orders");
  require(first.reader == other.reader, "their plans name different image readers");
  require(predict_same_labels(first_dataset, other_dataset),
          "the labels in their dataset.json differ");
  if (ours == theirs) return {};
  return {other.path.string() + " names its channels differently from " + first.path.string() +
          ", but gets the same images"};
}

void check_cascade(const ModelFolder& model, const ModelFolder& previous) {
  if (model.previous_stage.empty())
    throw OptionError(model.path.string() + " is no cascade, so it takes no previous model");
  if (!previous.previous_stage.empty()) {
    throw OptionError(previous.path.string() + " is a cascade itself: predict with it first, and " +
                      "pass the results as `previous_stage`");
  }
}

Task::Member load_member(const std::filesystem::path& path, LoadOptions load,
                         const TaskOptions& options) {
  Task::Member member{load_model_folder(path, load)};
  if (member.model.previous_stage.empty()) return member;
  load.networks.clear();
  if (!options.previous_model.empty()) {
    member.previous_stage = load_model_folder(options.previous_model, load);
  } else if (!options.has_previous_labels) {
    member.previous_stage = load_previous_stage(member.model, load);
  }
  return member;
}

std::string text_of(const ModelChoice& choice) {
  std::string text = choice.file.string() + " chooses ";
  if (choice.models.size() > 1) text += "the ensemble of ";
  for (const std::filesystem::path& model : choice.models)
    text += (&model == choice.models.data() ? "" : " and ") + model.filename().string();
  if (!choice.folds.empty()) text += choice.folds.size() == 1 ? ", fold" : ", folds";
  for (const std::string& fold : choice.folds) text += ' ' + fold;
  return text;
}

/// A file that cannot be read may well have steps.
bool has_steps(const std::filesystem::path& file) try {
  return !read_postprocessing_steps(file).empty();
} catch (const ModelError&) {
  return true;
}

}  // namespace

Task::Task(const std::vector<Member>& members) {
  if (members.empty()) throw OptionError("there is no model");
  const ModelFolder& first = members.front().model;
  Parts parts{.dataset = dataset_of(first)};
  for (const auto& [model, previous] : members) {
    if (previous) {
      check_cascade(model, *previous);
      parts.stages.push_back({*previous, true});
    }
    parts.stages.push_back({model, false});
  }
  for (const Stage& stage : parts.stages) {
    add_warnings(parts.warnings, stage.folder.warnings);
    add_warnings(parts.warnings, compare(first, parts.dataset, stage.folder));
  }
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

Task::Task(std::shared_ptr<const TaskDefinition> definition, std::vector<Stage> stages,
           ModelFolder first_member, std::vector<std::string> warnings)
    : parts_(std::make_shared<const Parts>(Parts{std::move(stages), dataset_of(first_member),
                                                 std::move(warnings), std::move(definition),
                                                 std::move(first_member)})) {}

const TaskDefinition* Task::definition() const { return parts_->definition.get(); }
std::string Task::name() const { return definition() == nullptr ? "" : definition()->info.name; }

PredictorOptions Task::options_for(size_t stage, PredictorOptions options) const {
  if (definition() == nullptr) return options;
  const ModelSource& model = definition()->models[stage];
  options.step_size = model.step_size.value_or(options.step_size);
  options.mirror = options.mirror && model.mirror;
  options.fp16_corners = options.fp16_corners || model.fp16_corners;
  return options;
}

const std::vector<Task::Stage>& Task::stages() const { return parts_->stages; }
const Dataset& Task::dataset() const { return parts_->dataset; }
const std::vector<std::string>& Task::warnings() const { return parts_->warnings; }

const ModelFolder& Task::first_member() const {
  if (const auto& representative = parts_->representative) return *representative;
  return stages()[stages().front().feeds_next ? 1 : 0].folder;
}

int64_t Task::member_count() const {
  return definition() != nullptr ? 1 : std::ranges::count(stages(), false, &Stage::feeds_next);
}

int64_t Task::fold_count() const {
  size_t folds = 0;
  for (const Stage& stage : stages())
    folds += stage.feeds_next ? 0 : stage.folder.model.fold_count();
  return static_cast<int64_t>(folds);
}

const ModelFolder* Task::cascade_that_needs_labels() const {
  for (bool is_fed = false; const Stage& stage : stages()) {
    if (!is_fed && !stage.folder.previous_stage.empty()) return &stage.folder;
    is_fed = stage.feeds_next;
  }
  return nullptr;
}

Postprocessing Task::postprocessing(const Postprocessing& asked) const {
  return asked.empty() && asked.file().empty() ? parts_->chosen_postprocessing : asked;
}

std::vector<std::string> Task::notices(const Postprocessing& applied) const {
  std::vector<std::string> notices;
  if (!parts_->choice.empty()) notices.push_back(parts_->choice);
  if (!applied.file().empty() && applied.file() == parts_->chosen_postprocessing.file()) {
    notices.push_back("Its postprocessing is applied: " + counted(applied.steps().size(), "step") +
                      " from " + applied.file().string());
  }
  if (!applied.file().empty() || definition() != nullptr) return notices;
  std::vector<std::filesystem::path> members;
  for (const Stage& stage : stages()) {
    if (!stage.feeds_next) members.push_back(stage.folder.path);
  }
  for (const std::filesystem::path& file : find_postprocessing_files(members)) {
    if (!has_steps(file)) continue;
    notices.push_back(
        "nnU-Net found a postprocessing for these masks, which is not applied; pass " +
        file.string() + " as `postprocessing` to apply it");
  }
  return notices;
}

Task load_task(const std::vector<std::filesystem::path>& models, const TaskOptions& options) {
  std::vector<Task::Member> members;
  std::optional<ModelChoice> choice;
  for (const std::filesystem::path& path : models) {
    choice = find_model_choice(path);
    const auto folders = choice ? choice->models : std::vector{path};
    if (!options.load.networks.empty() && (models.size() > 1 || folders.size() > 1)) {
      throw OptionError(
          "`networks` goes with one model; average its results with `tileseg ensemble`");
    }
    LoadOptions load = options.load;
    if (choice && load.folds.empty()) load.folds = choice->folds;
    for (const std::filesystem::path& folder : folders)
      members.push_back(load_member(folder, load, options));
    if (choice) add_warnings(members.back().model.warnings, choice->warnings);
  }
  const auto is_cascade = [](const Task::Member& each) {
    return !each.model.previous_stage.empty();
  };
  if (!options.previous_model.empty() && std::ranges::none_of(members, is_cascade))
    throw OptionError("the model is no cascade, so it takes no `previous_model`");
  Task task(members);
  if (models.size() > 1 || !choice || choice->is_substitute) return task;
  Task::Parts parts = *task.parts_;
  parts.choice = text_of(*choice);
  if (!options.load.folds.empty() && !choice->folds.empty() && options.load.folds != choice->folds)
    parts.choice += "; `folds` replaces those folds";
  if (options.postprocess) {
    parts.chosen_postprocessing =
        Postprocessing::for_model(task.first_member(), choice->postprocessing);
  }
  task.parts_ = std::make_shared<const Task::Parts>(std::move(parts));
  return task;
}

}  // namespace tileseg
