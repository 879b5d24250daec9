// One of the cases with nnU-Net's results, through the public API.
#pragma once

#include "support/checks.h"
#include "support/files.h"
#include "tileseg/tileseg.h"

namespace tileseg {

struct FixtureCase {
  explicit FixtureCase(const std::string& name)
      : folder(fixture(name)),
        model(load_model_folder(folder / "model")),
        scan(read_scan({folder / "in/scan_0000.nii.gz"}, model.reader, 1)),
        expected(read_labels(folder / "expected/scan.nii.gz", scan)) {}

  fs::path folder;
  ModelFolder model;
  Scan scan;
  LabelMap expected;
};

/// Of the voxels, how many may differ from nnU-Net's in fp32.
constexpr double kLabelTolerance = 1e-3;

}  // namespace tileseg
