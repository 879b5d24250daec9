// Single-file NIfTI-1 and NIfTI-2. The header is handled here because ITK rejects NIfTI-2 and
// sheared sforms, and pads a truncated file with zeros.
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <variant>

#include "formats/formats.h"
#include "formats/nifti_geometry.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

constexpr int64_t kChunkBytes = int64_t{1} << 18U;

/// An array in the header. A size of 1, 2, 4 or 8 bytes is an integer; -4 or -8 a float.
struct HeaderField {
  int offset;
  int size;
};

struct HeaderLayout {
  int32_t size;
  int magic_offset;
  std::string_view magic;
  HeaderField datatype, bitpix, dim, pixdim, vox_offset, scaling, units, form_codes, qform, sform;
};

using namespace std::string_view_literals;
constexpr std::array<HeaderLayout, 2> kVersions{{
    {348,
     344,
     "n+1\0"sv,
     {70, 2},
     {72, 2},
     {40, 2},
     {76, -4},
     {108, -4},
     {112, -4},
     {123, 1},
     {252, 2},
     {256, -4},
     {280, -4}},
    {540,
     4,
     "n+2\0\r\n\x1a\n"sv,
     {12, 2},
     {14, 2},
     {16, 8},
     {104, -8},
     {168, 8},
     {176, -8},
     {500, 4},
     {344, 4},
     {352, -8},
     {400, -8}},
}};
constexpr HeaderField kHeaderSize{0, 4};
constexpr int kExtensionFlagBytes = 4;

class Header {
 public:
  double get(const HeaderField& field, int index = 0) const {
    const auto type = type_of(field);
    std::array<char, 8> raw{};
    std::copy_n(&bytes[field.offset + index * std::abs(field.size)], std::abs(field.size),
                raw.begin());
    if (swapped) std::reverse(raw.begin(), raw.begin() + std::abs(field.size));
    return std::visit(
        [&](auto value) {
          std::memcpy(&value, raw.data(), sizeof(value));
          return static_cast<double>(value);
        },
        type);
  }

  void set(const HeaderField& field, double number, int index = 0) {
    std::visit(
        [&](auto zero) {
          const auto value = static_cast<decltype(zero)>(number);
          std::memcpy(&bytes[field.offset + index * sizeof(value)], &value, sizeof(value));
        },
        type_of(field));
  }

  void get_all(const HeaderField& field, std::span<double> values) const {
    for (int i = 0; double& value : values) value = get(field, i++);
  }

  void set_all(const HeaderField& field, std::span<const double> values) {
    for (int i = 0; const double value : values) set(field, value, i++);
  }

  std::array<char, 544> bytes{};
  bool swapped = false;

 private:
  static std::variant<uint8_t, int16_t, int32_t, int64_t, float, double> type_of(
      const HeaderField& field) {
    // clang-format off
    switch (field.size) {
      case 1: return uint8_t{};
      case 2: return int16_t{};
      case 4: return int32_t{};
      case 8: return int64_t{};
      case -4: return float{};
      default: return double{};
    }
    // clang-format on
  }
};

/// zlib reads plain and gzipped files alike.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& file) : file_(gzopen(file.c_str(), "rbe"), gzclose) {
    if (!file_) throw InputError(std::generic_category().message(errno));
    gzbuffer(file_.get(), kChunkBytes / 2);
  }

  void read(char* target, int64_t count) {
    if (read_up_to(target, count) != count) {
      throw InputError("the file ends before the data that its header announces: it is cut short");
    }
  }

  int64_t read_up_to(char* target, int64_t count) {
    const int64_t got = gzread(file_.get(), target, static_cast<unsigned>(count));
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw InputError(std::generic_category().message(errno));
    if (status == Z_BUF_ERROR)
      throw InputError("the gzip stream ends early: the file is cut short");
    if (status != Z_OK) throw InputError("the gzip stream is damaged");
    return got;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

const HeaderLayout& read_header(Reader& reader, Header& header) {
  reader.read(header.bytes.data(), kHeaderSize.size);
  for (const bool swapped : {false, true}) {
    header.swapped = swapped;
    for (const HeaderLayout& layout : kVersions) {
      if (header.get(kHeaderSize) != layout.size) continue;
      reader.read(&header.bytes[kHeaderSize.size], layout.size - kHeaderSize.size);
      if (std::string_view(&header.bytes[layout.magic_offset], 3) == layout.magic.substr(0, 3))
        return layout;
      throw InputError("its header lacks the mark of a single-file NIfTI");
    }
  }
  throw InputError("it does not start with a NIfTI header");
}

SampleType sample_type(int code) {
  const std::map<int, SampleType> types{{2, SampleType::kUint8},    {4, SampleType::kInt16},
                                        {8, SampleType::kInt32},    {16, SampleType::kFloat32},
                                        {64, SampleType::kFloat64}, {256, SampleType::kInt8},
                                        {512, SampleType::kUint16}, {768, SampleType::kUint32},
                                        {1024, SampleType::kInt64}, {1280, SampleType::kUint64}};
  if (types.contains(code)) return types.at(code);
  throw InputError("its NIfTI datatype " + std::to_string(code) +
                   " is not a plain number (colour and complex voxels are not supported)");
}

void read_geometry(const Header& header, const HeaderLayout& fields, StoredImage& image) {
  const double axes = header.get(fields.dim);
  if (axes < 2 || axes > 7) {
    throw InputError("it has " + std::to_string(static_cast<int64_t>(axes)) +
                     " axes, so it is no image");
  }
  std::array<int64_t, 7> sizes{1, 1, 1, 1, 1, 1, 1};
  for (int axis = 0; axis < axes; ++axis) {
    sizes[axis] = static_cast<int64_t>(std::clamp(header.get(fields.dim, axis + 1), 0.0, 1e15));
    if (axis > 3 && sizes[axis] != 1) throw InputError("it has more than four axes");
  }
  image.layout.shape = {sizes[2], sizes[1], sizes[0]};
  image.channels = sizes[3];

  NiftiGeometry geometry{.dimensions = std::min(static_cast<int>(axes), 3),
                         .units = static_cast<int>(header.get(fields.units)),
                         .qform_code = static_cast<int>(header.get(fields.form_codes, 0)),
                         .sform_code = static_cast<int>(header.get(fields.form_codes, 1))};
  header.get_all(fields.pixdim, geometry.pixdim);
  header.get_all(fields.qform, geometry.qform);
  header.get_all(fields.sform, geometry.sform);
  image.layout.nifti = geometry;
  image.layout.frame = itk_frame(geometry);
  if (forms_disagree(geometry)) {
    image.warnings.emplace_back("its qform and sform disagree; the result repeats both");
  }
  if (geometry.qform_code <= 0 && sform_contradicts_pixdim(geometry)) {
    image.warnings.emplace_back("its sform and pixdim give different spacings");
  }
  for (int axis = 1; axis <= geometry.dimensions; ++axis) {
    if (geometry.pixdim[axis] == 0 || !std::isfinite(geometry.pixdim[axis])) {
      image.warnings.push_back("pixdim[" + std::to_string(axis) +
                               "] holds no spacing; 1 is assumed");
    }
  }
}

SampleCoding read_coding(const Header& header, const HeaderLayout& fields, StoredImage& image) {
  SampleCoding coding{sample_type(static_cast<int>(header.get(fields.datatype))), header.swapped};
  const double slope = header.get(fields.scaling, 0);
  const double intercept =
      std::isfinite(header.get(fields.scaling, 1)) ? header.get(fields.scaling, 1) : 0;
  if (std::isfinite(slope) && slope != 0) {
    coding.slope = slope;
    coding.intercept = intercept;
  } else {
    image.itk_only_intercept = static_cast<float>(intercept);
  }
  return coding;
}

}  // namespace

StoredImage read_nifti(const std::filesystem::path& file, Extent extent) {
  Reader reader(file);
  Header header;
  const HeaderLayout& fields = read_header(reader, header);
  StoredImage image;
  read_geometry(header, fields, image);
  const SampleCoding coding = read_coding(header, fields, image);
  if (!image.allocate(extent)) return image;

  Buffer<char> chunk(kChunkBytes);
  // Some writers leave the offset at 0; their data follows the header.
  const double offset = header.get(fields.vox_offset);
  if (std::isnan(offset) || offset > 1e12) throw InputError("its header's vox_offset is damaged");
  int64_t gap =
      offset < fields.size ? kExtensionFlagBytes : static_cast<int64_t>(offset) - fields.size;
  for (; gap > 0; gap -= kChunkBytes) reader.read(chunk.data(), std::min(gap, kChunkBytes));

  const int64_t chunk_samples = kChunkBytes / sample_bytes(coding.type);
  for (int64_t first = 0; first < image.voxels.size(); first += chunk_samples) {
    const int64_t count = std::min(chunk_samples, image.voxels.size() - first);
    reader.read(chunk.data(), count * sample_bytes(coding.type));
    decode_samples(chunk.data(), coding, std::span(&image.voxels[first], count));
  }
  // Reaching the end makes zlib compare the checksum.
  reader.read_up_to(chunk.data(), kChunkBytes);
  return image;
}

void write_nifti(const std::filesystem::path& file, bool compressed, const ImageLayout& layout,
                 const StoredLabels& labels) {
  constexpr int kUint8Code = 2;
  constexpr int kUint16Code = 512;
  const NiftiGeometry geometry = layout.nifti.value_or(NiftiGeometry());
  const bool needs_version_2 = std::ranges::max(layout.shape) > std::numeric_limits<int16_t>::max();
  const HeaderLayout& fields = kVersions[needs_version_2 ? 1 : 0];
  const int header_bytes = fields.size + kExtensionFlagBytes;
  Header header;
  header.set(kHeaderSize, fields.size);
  std::ranges::copy(fields.magic, &header.bytes[fields.magic_offset]);
  header.set(fields.datatype, labels.wide ? kUint16Code : kUint8Code);
  header.set(fields.bitpix, labels.wide ? 16 : 8);
  header.set(fields.dim, geometry.dimensions);
  for (int axis = 0; axis < 7; ++axis) {
    header.set(fields.dim, axis < 3 ? static_cast<double>(layout.shape[2 - axis]) : 1, axis + 1);
    header.set(fields.pixdim, 1, axis + 1);
  }
  header.set_all(fields.pixdim, geometry.pixdim);
  header.set(fields.vox_offset, header_bytes);
  header.set(fields.scaling, 1);
  header.set(fields.units, geometry.units & 0xFF);
  header.set(fields.form_codes, geometry.qform_code, 0);
  header.set(fields.form_codes, geometry.sform_code, 1);
  header.set_all(fields.qform, geometry.qform);
  header.set_all(fields.sform, geometry.sform);

  // Labels are long runs, for which run-length matching ("R") is the fastest; "T" is no gzip.
  gzFile stream = gzopen(file.c_str(), compressed ? "wbe1R" : "wbeT");
  if (stream == nullptr) throw OutputError(std::generic_category().message(errno));
  const bool written = gzfwrite(header.bytes.data(), header_bytes, 1, stream) == 1 &&
                       gzfwrite(labels.bytes.data(), labels.bytes.size(), 1, stream) == 1;
  if (gzclose(stream) != Z_OK || !written)
    throw OutputError(std::generic_category().message(errno));
}

}  // namespace tileseg
