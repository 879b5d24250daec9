// The models that turn one scan into one mask.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tileseg/dataset.h"
#include "tileseg/model_folder.h"
#include "tileseg/options.h"
#include "tileseg/postprocessing.h"
#include "tileseg/volume.h"

namespace tileseg {

/// The steps of a task file. The type is opaque.
struct TaskDefinition;

#pragma GCC visibility push(default)

struct TaskOptions;

/// What one step of a task file makes.
using TaskVolume = std::variant<Image, LabelMap>;

/// A task is one model, a cascade, an ensemble of those whose probabilities are averaged, or the
/// steps of a task file (task_files.h). It is immutable, cheap to copy, and safe to share between
/// threads. A Session runs it.
class Task {
 public:
  /// One of the models that are averaged.
  struct Member {
    ModelFolder model;
    /// The model that runs before a cascade. A cascade without it needs that stage's labels with
    /// every scan.
    std::optional<ModelFolder> previous_stage;
  };

  /// One model's turn at the scan.
  struct Stage {
    ModelFolder folder;
    /// Whether the model's labels go into the next stage, and not into the result.
    bool feeds_next = false;
  };

  /// Throws OptionError if the models do not take the same channels and give the same labels.
  explicit Task(const std::vector<Member>& members);
  explicit Task(const ModelFolder& model) : Task(std::vector<Member>{{model}}) {}
  /// load_task_file() makes its task with this.
  Task(std::shared_ptr<const TaskDefinition> definition, std::vector<Stage> stages,
       ModelFolder first_member, std::vector<std::string> warnings);

  /// The steps, if the task comes from a task file. Otherwise this is null.
  const TaskDefinition* definition() const;
  /// The name of the task file, or else empty.
  std::string name() const;
  /// `options` with what a task file sets for this stage.
  PredictorOptions options_for(size_t stage, PredictorOptions options) const;

  /// The stages, in the order in which they run.
  const std::vector<Stage>& stages() const;
  /// The model whose reader, labels and file ending hold for the whole task. For a task file, it
  /// is the last model with the task's reader and labels in place of its own.
  const ModelFolder& first_member() const;
  /// The channels and labels of first_member().
  const Dataset& dataset() const;
  int64_t member_count() const;
  /// The number of folds in all members together.
  int64_t fold_count() const;
  /// A cascade among the members that has no previous stage here. Null if there is none.
  const ModelFolder* cascade_that_needs_labels() const;
  /// What a user should be told about the models. No warning occurs twice.
  const std::vector<std::string>& warnings() const;
  /// Returns the steps that a run applies to its labels: `asked` if the caller has asked for any or
  /// named a file, and otherwise those that nnU-Net chose for the task's models, if it did.
  Postprocessing postprocessing(const Postprocessing& asked) const;
  /// Says what nnU-Net chose, and names a postprocessing file of the models that a run with these
  /// steps leaves out.
  std::vector<std::string> notices(const Postprocessing& applied) const;

 private:
  friend struct SessionState;
  friend Task load_task(const std::vector<std::filesystem::path>& models,
                        const TaskOptions& options);
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

struct TaskOptions {
  /// The folds and the checkpoint of every model. Exported networks go with a single member.
  LoadOptions load;
  /// The previous stage of a cascade. If this is empty, it is looked for beside the cascade.
  std::filesystem::path previous_model;
  /// Whether every scan will come with the previous stage's labels, so that stage is not loaded.
  bool has_previous_labels = false;
  /// Whether a task that nnU-Net chose comes with the postprocessing that it chose.
  bool postprocess = true;
};

/// Loads a member from each path, as load_model_folder does, and the previous stage of each
/// cascade. A dataset's folder or zip with an inference_information.json stands for the models and
/// folds that this names and, if it is the only path, for their postprocessing too. Throws
/// ModelError or OptionError.
Task load_task(const std::vector<std::filesystem::path>& models, const TaskOptions& options = {});

#pragma GCC visibility pop
}  // namespace tileseg
