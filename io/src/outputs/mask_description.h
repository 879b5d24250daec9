// An output of one file that is made from the final mask and the scan under it.
#pragma once

#include "outputs/output.h"

namespace tileseg {

class MaskDescription : public Output {
 public:
  using Stage = void (*)(StagedFiles&, const std::filesystem::path&, const CaseData&);

  /// `stage` must take no more memory than writing the mask does.
  MaskDescription(OutputFile file, Stage stage) : file_(std::move(file)), stage_(stage) {}

  OutputSource source() const override { return OutputSource::kMask; }
  std::vector<OutputFile> files() const override { return {file_}; }
  void add_needs(TaskNeeds& needs) const override { needs.scan_voxels = true; }
  void stage(StagedFiles& staged, const std::vector<std::filesystem::path>& paths,
             const CaseData& data) const override {
    stage_(staged, paths.front(), data);
  }

 private:
  OutputFile file_;
  Stage stage_;
};

}  // namespace tileseg
