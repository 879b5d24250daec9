// Decides from its headers how a case is read for some models, or why it cannot be.
#pragma once

#include "scan/scan_boxes.h"
#include "tileseg/model_input.h"

namespace tileseg {

struct ScanPlan {
  ScanHeader header;
  std::string reorient;     ///< The orientation to pass to read_scan.
  std::string orientation;  ///< The code of the first file as stored; empty if it has none.
  std::string turned_to;    ///< Empty if the models see it as stored.
  /// Says if the model's spacing is taken to be in an unusual unit. Reading the scan warns of it
  /// too.
  std::string unit_notice;
};

class ScanPlanner {
 public:
  /// All `models` take the same channels through the same reader, and must outlive the planner.
  /// The others are as in BatchOptions. Throws as training_orientation does.
  ScanPlanner(const std::vector<const ModelFolder*>& models, const std::string& reorient,
              bool any_modality, bool resample_channels = false);

  /// Throws InputError, naming a file.
  ScanPlan plan(const std::vector<std::filesystem::path>& files) const;
  /// Throws as read_scan does.
  Scan read(const std::vector<std::filesystem::path>& files, const ScanPlan& plan) const;
  /// Opens the files to read them box by box. Returns nothing if they can be read only whole.
  std::optional<BoxedScan> open(const std::vector<std::filesystem::path>& files,
                                const ScanPlan& plan) const;

  /// What to tell the user once, if a case is turned where nnU-Net would not turn it. Else empty.
  std::string turn_notice(const ScanPlan& plan) const;
  const TrainingOrientation& orientation(size_t model) const { return models_[model].orientation; }

 private:
  struct Consumer {
    const ModelFolder* folder = nullptr;
    TrainingOrientation orientation;
    std::vector<std::string> channel_names;
  };

  const ModelFolder& first() const { return *models_.front().folder; }
  int64_t channels() const { return std::ssize(first().model.pipeline().channels); }
  std::vector<View> views_for(const std::vector<std::filesystem::path>& files, const ScanPlan& plan,
                              Extent extent) const;
  /// Returns ScanPlan::unit_notice.
  std::string adopt_ome_spacings(std::vector<View>& views,
                                 const std::vector<std::filesystem::path>& files) const;
  /// Throws InputError unless a DICOM series suits this channel of every model.
  void require_suitable(const View& series, size_t channel) const;
  /// The orientation to turn the files to. Empty if they stay as stored.
  std::string choose_orientation(const std::vector<View>& views) const;

  std::vector<Consumer> models_;
  bool as_nnunet_;
  bool any_modality_;
  bool resample_channels_;
};

}  // namespace tileseg
