// Probabilities on their way to a .npz file.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>

#include "tileseg/predictor.h"

namespace tileseg {

/// Probabilities arrive plane by plane, but the .npz holds them class by class. They wait in a
/// scratch file, so that memory holds one class at a time. Throws OutputError.
class ProbabilityFile {
 public:
  /// Nothing stays at `scratch`: the file lives without a name while this object does.
  ProbabilityFile(const std::filesystem::path& scratch, const Model& model,
                  const Shape& scan_shape);

  /// A block that comes again replaces its earlier values.
  void add(const ProbabilityBlock& block);

  /// One fp32 array, "probabilities", of (class, z, y, x).
  void write_npz(const std::filesystem::path& file);

 private:
  struct StoredBlock {
    Shape shape;
    int64_t offset;
  };

  void read_class(int64_t index, Buffer<float>& volume);

  std::fstream scratch_;
  int64_t classes_;
  bool has_background_class_;
  Shape shape_;
  std::map<Shape, StoredBlock> blocks_;  ///< By origin.
  int64_t scratch_bytes_ = 0;
};

}  // namespace tileseg
