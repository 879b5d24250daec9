#include <zlib.h>

#include <cerrno>
#include <fstream>
#include <mutex>

#include "files/in_parallel.h"
#include "files/paths.h"
#include "files/write_failure.h"
#include "formats/formats.h"
#include "formats/tiff/ome_xml.h"
#include "formats/tiff/tiff.h"
#include "formats/tiff/tiff_file.h"
#include "support/boxes.h"
#include "support/nameless_file.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Tags = std::initializer_list<std::pair<uint32_t, int64_t>>;

void set_tags(const Tiff& tiff, Tags tags) {
  for (const auto& [tag, value] : tags) TIFFSetField(tiff.get(), tag, static_cast<uint32_t>(value));
}

void begin_page(const Tiff& tiff, const Shape& shape, SampleType type) {
  set_tags(tiff, {{TIFFTAG_IMAGEWIDTH, shape[2]},
                  {TIFFTAG_IMAGELENGTH, shape[1]},
                  {TIFFTAG_BITSPERSAMPLE, 8 * sample_bytes(type)},
                  {TIFFTAG_SAMPLEFORMAT,
                   type == SampleType::kFloat32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT},
                  {TIFFTAG_SAMPLESPERPIXEL, 1},
                  {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK},
                  {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
                  {TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE}});
}

/// Packs the plane of `values` that `tile` lies in.
template <class Sample>
std::string pack_tile(const std::vector<float>& values, const Box& box, const Box& tile) {
  std::vector<Sample> samples(voxel_count(tile.shape));
  copy_shared(values.data(), box, samples.data(), tile);
  uLongf size = compressBound(samples.size() * sizeof(Sample));
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(samples.data()), samples.size() * sizeof(Sample),
                Z_BEST_SPEED) != Z_OK)
    throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

/// The packed tiles of some consecutive pages. A source is read fastest in boxes that span many
/// pages, while libtiff writes one page at a time, so they wait in a nameless file.
class PackedPages {
 public:
  PackedPages(const fs::path& folder, const Box& pages, const Shape& tile,
              const BoxedSamples& samples)
      : tiles_(pages, tile), places_(tiles_.count()), scratch_(open_nameless_file(folder)) {
    auto* pack = pack_tile<float>;
    if (samples.type == SampleType::kUint8) pack = pack_tile<uint8_t>;
    if (samples.type == SampleType::kUint16) pack = pack_tile<uint16_t>;
    const Cells columns(pages, {pages.shape[0], tile[1], tile[2]});
    std::mutex appending;
    const auto pack_column = [&](int64_t index) {
      const Box box = columns[index];
      std::vector<float> values(voxel_count(box.shape));
      samples.read(0, box, values);
      for (Box plane{box.origin, tile}; plane.origin[0] < box.origin[0] + box.shape[0];
           ++plane.origin[0]) {
        const std::string packed = pack(values, box, plane);
        const std::scoped_lock lock(appending);
        places_[tiles_.index_of(plane.origin)] = {scratch_.tellp(), std::ssize(packed)};
        scratch_ << packed;
        require_good();
      }
    };
    in_parallel(columns.count(), pack_column, kMostWritingThreads);
  }

  int64_t count() const { return tiles_.count(); }

  /// Tiles count along x first, then y, and then the pages.
  std::string tile(int64_t index) {
    std::string packed(places_[index].second, '\0');
    scratch_.seekg(places_[index].first).read(packed.data(), std::ssize(packed));
    require_good();
    return packed;
  }

 private:
  void require_good() const {
    if (!scratch_) throw OutputError(std::generic_category().message(errno));
  }

  Cells tiles_;
  std::vector<std::pair<int64_t, int64_t>> places_;  ///< Each tile's offset and size.
  std::fstream scratch_;
};

void write_strips(const fs::path& file, const Shape& shape, const StoredSamples& samples) try {
  errno = 0;
  constexpr int64_t kSafeForClassicTiff = int64_t{3} << 30U;
  const Tiff tiff(file, samples.bytes.size() > kSafeForClassicTiff ? "w8" : "w");
  tiff.require<OutputError>(tiff.get() != nullptr);
  const int64_t page_bytes = samples.bytes.size() / shape[0];
  std::vector<char> page(page_bytes);  // libtiff may change the buffer that it is given.
  for (int64_t z = 0; z < shape[0]; ++z) {
    begin_page(tiff, shape, samples.type);
    set_tags(tiff, {{TIFFTAG_ROWSPERSTRIP, shape[1]}});
    std::copy_n(&samples.bytes[z * page_bytes], page_bytes, page.begin());
    tiff.require<OutputError>(TIFFWriteEncodedStrip(tiff.get(), 0, page.data(), page_bytes) >= 0 &&
                              TIFFWriteDirectory(tiff.get()) != 0);
  }
} catch (const OutputError& failure) {
  throw OutputError(with_cause(failure.what(), errno));
}

}  // namespace

void write_tiled_tiff(const fs::path& file, const ImageLayout& layout,
                      const BoxedSamples& samples) try {
  const Shape& shape = layout.shape;
  constexpr int64_t kSide = 256;
  constexpr int64_t kSidesStep = 16;  // TIFF demands multiples of this.
  const auto side = [&](int64_t size) {
    return std::min(kSide, ceil_div(size, kSidesStep) * kSidesStep);
  };
  const Shape tile{1, side(shape[1]), side(shape[2])};
  errno = 0;
  const Tiff tiff(file, "w8");
  tiff.require<OutputError>(tiff.get() != nullptr);
  const Cells slabs({{}, shape},
                    {(int64_t{1} << kBoxExponent) / kSide / kSide, shape[1], shape[2]});
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    PackedPages pages(file.parent_path(), slabs[slab], tile, samples);
    const int64_t tiles_in_page = pages.count() / slabs[slab].shape[0];
    for (int64_t first = 0; first < pages.count(); first += tiles_in_page) {
      begin_page(tiff, shape, samples.type);
      set_tags(tiff, {{TIFFTAG_TILELENGTH, tile[1]}, {TIFFTAG_TILEWIDTH, tile[2]}});
      if (slab == 0 && first == 0 && has_ome_ending(file))
        TIFFSetField(tiff.get(), TIFFTAG_IMAGEDESCRIPTION,
                     ome_xml_for(layout, samples.type).c_str());
      for (uint32_t index = 0; std::cmp_less(index, tiles_in_page); ++index) {
        std::string packed = pages.tile(first + index);
        tiff.require<OutputError>(
            TIFFWriteRawTile(tiff.get(), index, packed.data(), std::ssize(packed)) >= 0);
      }
      tiff.require<OutputError>(TIFFWriteDirectory(tiff.get()) != 0);
    }
  }
} catch (const OutputError& failure) {
  throw OutputError(with_cause(failure.what(), errno));
}

void write_tiff(const fs::path& file, const ImageLayout& layout, const StoredSamples& samples,
                const HeaderFields& /*fields*/) {
  if (word_ending(file) == ".btf" || has_ome_ending(file)) {
    write_tiled_tiff(file, layout, boxed(samples, layout.shape));
  } else {
    write_strips(file, layout.shape, samples);
  }
}

}  // namespace tileseg
