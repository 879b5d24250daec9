#include <algorithm>
#include <cmath>
#include <fstream>

#include "formats/packed_samples.h"
#include "formats/tiff/ome_xml.h"
#include "formats/tiff/tiff.h"
#include "formats/tiff/tiff_description.h"
#include "formats/tiff/tiff_file.h"
#include "support/boxes.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

struct Page {
  int64_t height = 0;
  int64_t width = 0;
  int64_t samples = 0;
  int bits = 0;
  int sample_format = 0;
  bool operator==(const Page&) const = default;
};

Page current_page(const Tiff& tiff) {
  return {tiff.field<uint32_t>(TIFFTAG_IMAGELENGTH), tiff.field<uint32_t>(TIFFTAG_IMAGEWIDTH),
          tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
          tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE), tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT)};
}

SampleType sample_type(const Page& page) {
  using enum SampleType;
  const auto formats = {
      std::pair{SAMPLEFORMAT_UINT, std::vector{kUint8, kUint16, kUint32, kUint64}},
      std::pair{SAMPLEFORMAT_INT, std::vector{kInt8, kInt16, kInt32, kInt64}},
      std::pair{SAMPLEFORMAT_IEEEFP, std::vector{kFloat16, kFloat32, kFloat64}}};
  for (const auto& [format, types] : formats) {
    for (const SampleType type : types) {
      if (std::cmp_equal(format, page.sample_format) && 8 * sample_bytes(type) == page.bits)
        return type;
    }
  }
  throw InputError("TIFF samples of " + std::to_string(page.bits) + " bits in format " +
                   std::to_string(page.sample_format) +
                   " are not supported; save it with 8, 16 or 32 bits");
}

/// Decodes `values` from a row, starting at its sample `first`.
using RowDecoder = std::function<void(const char* row, int64_t first, std::span<float> values)>;

/// The decoder takes every `step`-th sample. Throws InputError for a type that is not supported.
RowDecoder row_decoder(const Page& page, int64_t step, bool swap_bytes) {
  if (page.sample_format == SAMPLEFORMAT_UINT && page.bits < 16 && page.bits % 8 != 0) {
    return [=](const char* row, int64_t first, std::span<float> values) {
      for (int64_t i = 0; i < std::ssize(values); ++i)
        values[i] = static_cast<float>(packed_sample(row, first + i * step, page.bits));
    };
  }
  const SampleCoding coding{sample_type(page), swap_bytes, step};
  return [=](const char* row, int64_t first, std::span<float> values) {
    decode_samples(row + first * sample_bytes(coding.type), coding, values);
  };
}

/// Whether the current page's strips are stored plainly, one after another and behind its
/// directory.
bool planes_can_follow(const Tiff& tiff, const Page& page) {
  if (TIFFIsTiled(tiff.get()) != 0 || tiff.field<uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE)
    return false;
  const uint64_t start = TIFFGetStrileOffset(tiff.get(), 0);
  if (start < TIFFCurrentDirOffset(tiff.get())) return false;
  uint64_t bytes = 0;
  for (uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff.get()); ++strip) {
    if (TIFFGetStrileOffset(tiff.get(), strip) != start + bytes) return false;
    bytes += TIFFGetStrileByteCount(tiff.get(), strip);
  }
  const bool planar = tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const uint64_t expected =
      TIFFScanlineSize64(tiff.get()) * page.height * (planar ? page.samples : 1);
  return bytes == expected;
}

/// Returns the spacing in mm, as ITK reads it from the resolution.
Vector3 pixel_spacing(const Tiff& tiff) {
  uint16_t unit = RESUNIT_NONE;
  TIFFGetField(tiff.get(), TIFFTAG_RESOLUTIONUNIT, &unit);
  const double x = tiff.field<float>(TIFFTAG_XRESOLUTION);
  const double y = tiff.field<float>(TIFFTAG_YRESOLUTION);
  if (x <= 0 || y <= 0 || (unit != RESUNIT_INCH && unit != RESUNIT_CENTIMETER)) return {1, 1, 1};
  const double millimetres = unit == RESUNIT_INCH ? 25.4 : 10;
  return {millimetres / x, millimetres / y, 1};
}

/// The pages from the first on that are alike, without thumbnails.
struct LeadingPages {
  explicit LeadingPages(const Tiff& tiff) : offsets{TIFFCurrentDirOffset(tiff.get())} {
    const Page first = current_page(tiff);
    while (are_all && TIFFReadDirectory(tiff.get()) != 0) {
      if ((tiff.field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) continue;
      are_all = current_page(tiff) == first;
      if (are_all) offsets.push_back(TIFFCurrentDirOffset(tiff.get()));
    }
    tiff.require<InputError>(true);
  }

  std::vector<uint64_t> offsets;
  bool are_all = true;
};

/// How the current page is cut up. A strip is a tile as wide as the page.
struct Tiling {
  Tiling(const Tiff& tiff, const Page& page)
      : is_tiled(TIFFIsTiled(tiff.get()) != 0),
        tile{1, tiff.field<uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP),
             is_tiled ? tiff.field<uint32_t>(TIFFTAG_TILEWIDTH) : page.width},
        samples(tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE
                    ? 1
                    : page.samples) {
    if (tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
      if (tiff.field<uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_JPEG)
        throw InputError("YCbCr is supported only with JPEG compression; save it as RGB");
      TIFFSetField(tiff.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    bytes = is_tiled ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get());
    tiff.require<InputError>(tile[1] > 0 && tile[2] > 0 && bytes > 0);
  }

  bool is_tiled;
  Shape tile;
  int64_t samples;  ///< How many of a pixel's samples lie in one tile.
  int64_t bytes = 0;
};

class TiffImage {
 public:
  explicit TiffImage(const std::filesystem::path& file) : file_(file), tiff_(file, "rm") {
    tiff_.require<InputError>(tiff_.get() != nullptr);
    page_ = current_page(tiff_);
    const char* text = tiff_.field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
    const std::string description = text == nullptr ? "" : text;
    if (tiff_.field<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1)
      throw InputError("TIFF pages with a depth are not supported; save a page for each plane");
    const Vector3 spacing = pixel_spacing(tiff_);
    const LeadingPages leading(tiff_);
    pages_ = leading.offsets;
    tiff_.require<InputError>(TIFFSetSubDirectory(tiff_.get(), pages_.front()) != 0);
    const int64_t count = pages_.size() == 1 && planes_can_follow(tiff_, page_)
                              ? planes_behind_one_directory(description, page_.samples)
                              : std::ssize(pages_);
    const std::optional<OmePages> ome = parse_ome_xml(description, page_.samples, count);
    if (!ome && !leading.are_all)
      throw InputError("its pages differ in size or type; save one volume to a file");
    if (!ome) require_plain_tiff_stack(description, page_.samples, count);
    order_ = ome && ome->planes > 1 ? *ome : OmePages{.planes = count};
    row_decoder(page_, 1, false);  // This refuses an unsupported type before any memory is taken.
    header_ = {.layout = {{order_.planes, page_.height, page_.width},
                          {.dimensions = order_.planes > 1 ? 3 : 2, .spacing = spacing},
                          {}},
               .channels = order_.channel_pages * page_.samples};
    if (ome) header_.layout.ome = ome->grid;
    header_.planes_may_be_channels = ome && ome->planes == 1;
    if (!leading.are_all) header_.warnings.emplace_back("only the first of its images is read");
    complete_header();
  }

  const StoredImage& header() const { return header_; }

  /// Fills `values` with a box, as (channel, z, y, x).
  void read(const Box& box, float* values) {
    const int64_t voxels = voxel_count(box.shape);
    for (int64_t channel_page = 0; channel_page < order_.channel_pages; ++channel_page) {
      for (int64_t z = 0; z < box.shape[0]; ++z) {
        read_page(order_.page_of(channel_page, box.origin[0] + z),
                  {{0, box.origin[1], box.origin[2]}, {1, box.shape[1], box.shape[2]}},
                  values + channel_page * page_.samples * voxels + z * box.shape[1] * box.shape[2],
                  voxels);
      }
    }
  }

  Tiling tiling() const { return {tiff_, page_}; }

 private:
  void complete_header() {
    header_.channels_are_planes =
        tiff_.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    if ((page_.samples == 2 || page_.samples == 4) && page_.bits <= 16 &&
        order_.channel_pages == 1) {
      const bool floats = page_.sample_format == SAMPLEFORMAT_IEEEFP;
      header_.opaque_alpha = floats ? 1 : std::ldexp(1.0F, page_.bits) - 1;
    }
    header_.has_orientation = false;
    header_.is_read_by_boxes = true;
    header_.allocate(Extent::kHeader);
    if (tiff_.field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
        TIFFIsTiled(tiff_.get()) == 0) {
      require_room(static_cast<int64_t>(std::filesystem::file_size(file_)), Packing::kRaw,
                   header_.channels * voxel_count(header_.layout.shape) * page_.bits / 8);
    }
    // A page may be one strip, which is held both compressed and decoded.
    header_.buffer_bytes_per_value = 1 + page_.bits / 4 / order_.planes;
  }

  /// libtiff knows only the first of such planes, so their bytes are read without it.
  bool has_planes_behind_directory() const { return order_.planes > std::ssize(pages_); }

  /// Fills a buffer with a strip or tile, and returns how many bytes that has.
  int64_t read_tile(int64_t page, uint32_t index, Buffer<char>& tile) {
    TIFF* handle = tiff_.get();
    // A sparse file leaves out its blank tiles, and libtiff would read its header in their place.
    if (TIFFGetStrileOffset(handle, index) == 0) {
      std::ranges::fill(tile, 0);
      return TIFFIsTiled(handle) != 0 ? tile.size() : -1;
    }
    if (!has_planes_behind_directory()) {
      const auto decode = TIFFIsTiled(handle) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
      return decode(handle, index, tile.data(), tile.size());
    }
    const uint32_t last = TIFFNumberOfStrips(handle) - 1;
    const uint64_t page_bytes = TIFFGetStrileOffset(handle, last) +
                                TIFFGetStrileByteCount(handle, last) -
                                TIFFGetStrileOffset(handle, 0);
    const auto bytes = static_cast<int64_t>(TIFFGetStrileByteCount(handle, index));
    if (!raw_.is_open()) raw_.open(file_, std::ios::binary);
    raw_.seekg(static_cast<std::streamoff>(TIFFGetStrileOffset(handle, index) + page * page_bytes));
    if (bytes > tile.size() || !raw_.read(tile.data(), bytes))
      throw InputError(
          "it is cut short: its description announces more planes than it holds; copy it again");
    return bytes;
  }

  /// Each of the page's samples goes `channel_stride` further into `values`.
  void read_page(int64_t page, const Box& wanted, float* values, int64_t channel_stride) {
    if (!has_planes_behind_directory() && TIFFCurrentDirOffset(tiff_.get()) != pages_[page])
      tiff_.require<InputError>(TIFFSetSubDirectory(tiff_.get(), pages_[page]) != 0);
    const Tiling cut = tiling();
    const RowDecoder decode = row_decoder(
        page_, cut.samples, has_planes_behind_directory() && TIFFIsByteSwapped(tiff_.get()) != 0);
    const int64_t row_bytes = (cut.tile[2] * cut.samples * page_.bits + 7) / 8;
    const Cells all({{}, {1, page_.height, page_.width}}, cut.tile);
    const Cells met = all.meeting(wanted);
    if (buffer_.size() != cut.bytes) buffer_ = Buffer<char>(cut.bytes);
    for (int64_t each = 0; each < met.count() * page_.samples / cut.samples; ++each) {
      const int64_t first_sample = each / met.count();
      const Box tile = met[each % met.count()];
      const int64_t index = first_sample * all.count() + all.index_of(tile.origin);
      const int64_t bytes = read_tile(page, static_cast<uint32_t>(index), buffer_);
      try {
        tiff_.require<InputError>(bytes >= tile.shape[1] * row_bytes);
      } catch (const InputError& error) {
        throw InputError((cut.is_tiled ? "tile " : "strip ") + std::to_string(index) + " of page " +
                         std::to_string(page) + " cannot be read: " + error.what());
      }
      for_each_shared_row(tile, wanted, [&](int64_t source, int64_t target, int64_t length) {
        for (int64_t sample = 0; sample < cut.samples; ++sample) {
          decode(&buffer_[source / tile.shape[2] * row_bytes],
                 source % tile.shape[2] * cut.samples + sample,
                 std::span(values + (first_sample + sample) * channel_stride + target, length));
        }
      });
    }
  }

  std::filesystem::path file_;
  Tiff tiff_;
  Page page_;
  std::vector<uint64_t> pages_;
  OmePages order_;
  StoredImage header_;
  std::ifstream raw_;
  Buffer<char> buffer_;
};

}  // namespace

StoredImage read_tiff(const std::filesystem::path& file, const ReadOptions& options) {
  TiffImage tiff(file);
  StoredImage image = tiff.header();
  if (image.allocate(options.extent)) tiff.read({{}, image.layout.shape}, image.voxels.data());
  return image;
}

VolumeSource open_tiff(const std::filesystem::path& file) {
  const auto tiff = std::make_shared<TiffImage>(file);
  const Tiling tiling = tiff->tiling();
  return {
      .channels = tiff->header().channels,
      .shape = tiff->header().layout.shape,
      .read = [tiff](const Box& box, std::span<float> values) { tiff->read(box, values.data()); },
      .chunk = tiling.tile,
      .buffer_bytes = 2 * tiling.bytes};
}

}  // namespace tileseg
