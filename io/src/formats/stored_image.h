// An image as its file stores it, before any reader's conventions.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tileseg/volume.h"

namespace tileseg {

using Vector3 = std::array<double, 3>;

/// Where the voxels lie, in ITK's terms: axes in the order x, y, z, and an LPS world.
struct Frame {
  int dimensions = 3;  ///< An image has 2 or 3 axes.
  Vector3 spacing{1, 1, 1};
  Vector3 origin{};
  std::array<Vector3, 3> directions{
      {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};  ///< Each axis has a unit vector.
};

/// The fields of a NIfTI header that place the voxels, which a result repeats.
struct NiftiGeometry {
  int dimensions = 3;
  std::array<double, 4> pixdim{1, 1, 1, 1};  ///< The first entry is the qform's handedness.
  int units = 0;
  int qform_code = 0;
  int sform_code = 0;
  std::array<double, 6> qform{};   ///< It holds the quaternion's b, c and d, then the offset.
  std::array<double, 12> sform{};  ///< It holds three rows of four.
};

/// Where OME's formats place the voxels. They know no orientation.
struct OmeGrid {
  Spacing scale{1, 1, 1};  ///< The order is z, y, x, here and in `translation`.
  Spacing translation{};
  double millimetres = 0;       ///< The length of the unit of both. It is 0 if they have none.
  Spacing coarsening{1, 1, 1};  ///< A pyramid level's scale over that of the finest.
  bool is_zarr_2 = false;       ///< Whether it came from OME-Zarr 0.4, which results then are too.

  /// Keeps the origin only if the frame's axes are those of the world.
  static OmeGrid of(const Frame& frame);
  /// Numbers without a unit count as millimetres.
  Frame frame(const Shape& shape) const;
};

struct DicomSource;

/// An image's size and place, without its values.
struct ImageLayout {
  Shape shape{};  ///< The order is z, y, x.
  Frame frame;
  std::optional<NiftiGeometry> nifti;
  std::shared_ptr<const DicomSource> dicom;  ///< It is null unless the image came from DICOM.
  std::optional<OmeGrid> ome;
};

/// How much of a file is read.
enum class Extent : uint8_t { kHeader, kWhole };

/// Which library's values a PNG gives. They differ for 1-bit pictures, for 16-bit colour, and for
/// the sBIT and tRNS chunks.
enum class PngValues : uint8_t { kScikitImage, kItk };

/// What a format's reader is asked for.
struct ReadOptions {
  Extent extent = Extent::kWhole;
  PngValues png = PngValues::kScikitImage;
};

/// The names and values of a text header. Only NRRD and MetaImage write those that they are given.
using HeaderFields = std::map<std::string, std::string>;

struct StoredImage {
  ImageLayout layout;
  int64_t channels = 1;
  Buffer<float> voxels;  ///< The order is channel, z, y, x.
  /// The value of an opaque pixel, if the last channel is a picture's alpha.
  std::optional<float> opaque_alpha;
  /// The channels are the separate sample planes of a TIFF, which is how tifffile saves a volume
  /// of three or four slices.
  bool channels_are_planes = false;
  /// If a NIfTI's slope is 0, ITK still adds this intercept to every value, and nibabel does not.
  float itk_only_intercept = 0;
  /// False if the file does not say how its axes lie in the world, so that the frame's are assumed.
  bool has_orientation = true;
  std::vector<std::string> warnings;

  /// The reader needs this much memory for each value, in addition to `voxels`.
  int64_t buffer_bytes_per_value = 0;

  /// Says why the frame's spacing is made up, and is empty if it is not. Only a model of pictures
  /// can run without a spacing.
  std::string missing_spacing;
  /// The modality is set for every DICOM image, even if its tag is empty.
  std::optional<std::string> dicom_modality;
  /// The images in a DICOM folder that are no part of the scan.
  std::vector<std::filesystem::path> passed_over;
  /// An OME-TIFF calls its planes channels. tifffile says that of any volume without named axes.
  bool planes_may_be_channels = false;
  /// Whether the format can be read box by box, so that its header may announce far more values.
  bool is_read_by_boxes = false;

  /// Takes an axis of this size for the channels. Throws InputError if another axis already is.
  void add_channel_axis(int64_t size);
  /// Counts the values of all channels. Throws InputError for an empty image, or one past the
  /// limit.
  int64_t value_count() const;
  /// Allocates `voxels` if they are to be read, and returns whether they are. Throws as
  /// value_count() does, or for the header of an image that is read by boxes, past a higher limit.
  bool allocate(Extent extent);
};

/// The most values that are read into memory whole.
constexpr int64_t kMostWholeValues = 16'000'000'000;

/// How much a compressed file may unpack to beside its voxels.
constexpr int64_t kMostSurplusBytes = int64_t{64} << 20U;
/// Throws InputError if `bytes` is more than kMostSurplusBytes.
void require_small_surplus(int64_t bytes);

/// How samples are stored, as far as that limits how small their file can be.
enum class Packing : uint8_t { kRaw, kText, kDeflate };

/// Throws InputError if `file_bytes` are too few to hold `data_bytes` of samples, however well
/// those pack. That refuses a small file with a huge header before any memory is taken.
void require_room(int64_t file_bytes, Packing packing, int64_t data_bytes);

/// Throws InputError unless an image can have so many axes.
void require_image_axes(int64_t axes, int64_t most = 4);

enum class SampleType : uint8_t {
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kUint32,
  kInt32,
  kUint64,
  kInt64,
  kFloat32,
  kFloat64,
  kFloat16,
};

int64_t sample_bytes(SampleType type);

/// Throws InputError for voxels of a type that is no SampleType.
[[noreturn]] void refuse_voxel_type(const std::string& type_name);

/// How the samples of a file become values.
struct SampleCoding {
  SampleType type = SampleType::kUint8;
  bool swap_bytes = false;
  int64_t step = 1;  ///< Every step-th sample is taken.
  double slope = 1;
  double intercept = 0;
};

void decode_samples(const char* samples, const SampleCoding& coding, std::span<float> values);

/// One channel as it is written.
struct StoredSamples {
  SampleType type = SampleType::kUint8;  ///< Writers take kUint8, kUint16 and kFloat32.
  Buffer<char> bytes;
};

/// Labels are written with 8 bits, or with 16 if one is 255 or more, as in nnU-Net.
inline SampleType label_type(uint16_t highest) {
  return highest < 255 ? SampleType::kUint8 : SampleType::kUint16;
}

struct StoredLabels : StoredSamples {
  explicit StoredLabels(const Buffer<uint16_t>& labels);
};

}  // namespace tileseg
