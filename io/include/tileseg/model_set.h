// The models of a batch, ready on each of its devices.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tileseg/model_folder.h"
#include "tileseg/predictor.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// One model, or several whose probabilities are averaged. One batch at a time.
class ModelSet {
 public:
  struct Member {
    ModelFolder model;
    /// Runs before a cascade. Without it, a cascade takes BatchOptions::previous_stage.
    std::optional<ModelFolder> previous_stage;
  };

  struct Stage {
    ModelFolder folder;
    bool feeds_next = false;  ///< Its labels go into the next stage, and not into the result.
  };

  /// Each of `devices`, or else options.device, gets a complete replica. One that is present but
  /// fails is left out with a warning, unless all do. Throws OptionError if the models do not go
  /// together.
  explicit ModelSet(const std::vector<Member>& members, const PredictorOptions& options = {},
                    std::vector<Device> devices = {});
  explicit ModelSet(const ModelFolder& model, const PredictorOptions& options = {})
      : ModelSet(std::vector<Member>{{model}}, options) {}
  ModelSet(ModelSet&&) = default;
  ModelSet& operator=(ModelSet&&) = default;

  /// In the order in which they run.
  const std::vector<Stage>& stages() const { return stages_; }
  /// The first member, whose reader, labels and file ending hold for all.
  const ModelFolder& first_member() const { return stages_[stages_[0].feeds_next ? 1 : 0].folder; }
  int64_t member_count() const;
  /// Of all members together.
  int64_t fold_count() const;

  size_t replica_count() const { return replicas_.size(); }
  Predictor& predictor(size_t replica, size_t stage) { return replicas_[replica][stage]; }
  const Predictor& predictor(size_t replica, size_t stage) const {
    return replicas_[replica][stage];
  }

  /// Those of the models and the devices, each once.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void add_replica(const PredictorOptions& options);
  void warn(const std::vector<std::string>& warnings);

  std::vector<Stage> stages_;
  std::vector<std::vector<Predictor>> replicas_;
  std::vector<std::string> warnings_;
};

#pragma GCC visibility pop
}  // namespace tileseg
