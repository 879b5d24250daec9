// What preparing any part of a scan must know of the whole, gathered in one pass over its boxes.
#pragma once

#include <optional>

#include "image/filled_mask.h"
#include "image/normalize.h"
#include "tileseg/blocks.h"

namespace tileseg {

/// Everything lies along the scan's own axes.
class ScanSurvey {
 public:
  /// Reads all of `source`, which must outlive the survey, for these models. `between_pieces` may
  /// throw to give up. Throws InputError, or OutputError for the scratch folder.
  ScanSurvey(const VolumeSource& source, std::span<const Model> models,
             const std::filesystem::path& scratch_folder,
             const std::function<void()>& between_pieces);

  /// The most memory that a survey takes while it is made, and what it then keeps.
  static int64_t peak_bytes(const VolumeSource& source);
  static int64_t kept_bytes(const VolumeSource& source);

  const VolumeSource& source() const { return source_; }
  /// The box is as nonzero_box() would find it.
  const Box& crop() const { return crop_; }
  /// The hole-filled nonzero region. It is null unless one of the models normalises within it.
  const FilledMask* mask() const { return mask_.get(); }
  /// Some values of each channel in one row, with the lowest and the highest among them.
  Image sample() const;

  ChannelStatistics statistics(int64_t channel, const Normalization& how) const;
  /// Returns the range of the crop's normalised values.
  ValueRange range(int64_t channel, const Normalization& how) const;
  /// Returns that of each slice of `box` across an axis that one of the models resamples apart.
  std::vector<ValueRange> ranges(int64_t channel, const Normalization& how, int axis,
                                 const Box& box) const;

 private:
  /// The values other than 0. How many zeros count is known only once the crop and the mask are.
  struct Nonzero {
    int64_t count = 0;
    ValueRange range;

    void include(const Nonzero& other);
  };
  struct Channel {
    Nonzero all;
    long double sum = 0;
    long double squares = 0;
    std::array<std::vector<Nonzero>, 3> slices;  ///< Those along x may be left out.
    std::vector<float> sample;
  };

  void add_piece(const Box& piece, std::span<const float> values, Channel& channel);
  void count_mask(const Cells& pieces);
  /// `voxels` are those of a part of the crop, and `inside` those of them that the mask holds.
  static ValueRange normalised_range(const Nonzero& nonzero, int64_t voxels, int64_t inside,
                                     const Normalization& how, const ChannelStatistics& statistics);

  const VolumeSource& source_;
  Box crop_;
  std::vector<Channel> channels_;
  std::unique_ptr<FilledMask> mask_;
  int64_t inside_mask_ = 0;
  std::array<std::vector<int64_t>, 3> inside_mask_by_slice_;
};

}  // namespace tileseg
