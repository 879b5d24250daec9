// The probabilities of one case that the members of an ensemble have saved.
#pragma once

#include "formats/boxed_samples.h"
#include "labels/averager.h"
#include "scan/scan_geometry.h"
#include "tileseg/dataset.h"

namespace tileseg {

/// Where a folder of results keeps a case's probabilities: in nnU-Net's .npz, or in a store.
struct SavedFiles {
  /// Of two, the one that was written with the folder's mask counts.
  SavedFiles(const std::filesystem::path& folder, const std::string& name,
             const std::filesystem::path& mask);

  /// Lists both kinds in a folder, each with its case's name.
  static std::vector<std::pair<std::string, std::filesystem::path>> in(
      const std::filesystem::path& folder);

  std::filesystem::path probabilities;
  std::filesystem::path properties;
};

/// Everything lies along the axes of the first member's reader, and throws InputError.
class SavedMembers {
 public:
  /// `dataset` must outlive this object.
  SavedMembers(const std::vector<SavedFiles>& files, const Dataset& dataset);

  const ScanGeometry& geometry() const { return geometry_; }
  const std::string& pickle() const { return pickle_; }

  bool are_all_stores() const { return stores_.size() == sources_.size(); }
  /// Returns a reader of the ensemble's labels, if all members are stores.
  ChannelReader labels() const;
  /// Hands the members over, to be averaged class by class.
  Averager take_averager();

 private:
  const Dataset& dataset_;
  ScanGeometry geometry_;
  std::string pickle_;
  std::vector<std::unique_ptr<ProbabilitySource>> sources_;
  std::vector<ChannelReader> stores_;
};

}  // namespace tileseg
