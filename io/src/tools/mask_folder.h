// Finished masks, with what nnU-Net's files beside them say.
#pragma once

#include <optional>

#include "outputs/mask.h"
#include "tileseg/dataset.h"
#include "tileseg/scan.h"
#include "tools/folder_work.h"

namespace tileseg {

struct Mask {
  LabelMap labels;  ///< Along the reader's axes.
  std::shared_ptr<const ScanGeometry> geometry;
  std::filesystem::path file;
  bool has_orientation = false;  ///< The file says how its axes lie in the world.
};

/// Throws InputError and ModelError.
class MaskFolder {
 public:
  /// `masks` is a folder or one mask. Of the two JSON files, one that is not given is looked for
  /// beside the masks, and may be absent.
  MaskFolder(const std::filesystem::path& masks, const std::filesystem::path& dataset_json,
             const std::filesystem::path& plans_json);

  const std::optional<Dataset>& dataset() const { return dataset_; }
  /// The dataset's name in the plans, which may be empty.
  std::string dataset_name() const;

  /// The file itself, or a folder's images in every format. Pictures in colour, such as previews
  /// and plots, are left out if there is anything else. There is at least one.
  std::vector<std::filesystem::path> list(const std::filesystem::path& masks) const;

  /// Returns the plans' reader if that can read the file, or else the one that nnU-Net would
  /// choose.
  ImageReader reader_for(const std::filesystem::path& file) const;
  /// Reads a mask with that reader.
  Mask read(const std::filesystem::path& file, std::vector<std::string>& warnings) const;

  /// The masks, their spacing files and the two JSON files.
  void protect(const std::vector<std::filesystem::path>& masks, OutputGuard& guard) const;

  /// Gives a folder of results the two JSON files, unless it has them. Throws OptionError, before
  /// it writes, if those there mean something else.
  void copy_descriptions_to(const std::filesystem::path& folder) const;

 private:
  std::filesystem::path dataset_json_;
  std::filesystem::path plans_json_;
  std::optional<Dataset> dataset_;
  std::optional<ImageReader> reader_;
};

/// The command in the record of a postprocessed mask that was no prediction.
inline constexpr const char* kPostprocessedLabels = "postprocess labels";

/// Whether a mask holds each class's position in dataset.json, as predictions do, and not its
/// value. That is known from the mask's record, or from the folder of a run.
bool is_prediction(const std::filesystem::path& mask);

/// `masks` itself, or the folder of that file.
std::filesystem::path folder_of_masks(const std::filesystem::path& masks);

/// Where the spacing of a TIFF stack of labels is kept; empty for other formats.
std::filesystem::path mask_spacing_file(const std::filesystem::path& mask);

}  // namespace tileseg
