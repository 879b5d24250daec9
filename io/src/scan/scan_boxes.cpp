#include "scan/scan_boxes.h"

#include "formats/formats.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// One of a scan's files as its view shows it.
class FileBoxes {
 public:
  FileBoxes(fs::path file, VolumeSource stored, const View& view)
      : file_(std::move(file)),
        stored_(std::move(stored)),
        shape_(view.geometry.stored.shape),
        channels_(view.image.channels),
        to_reader_(view.geometry.to_reader) {
    if (stored_.channels * stored_.shape[0] > channels_ * shape_[0])
      dropped_alpha_ = view.image.opaque_alpha;
  }

  const fs::path& file() const { return file_; }
  int64_t channels() const { return channels_; }

  /// Widens the source's chunk and buffers to cover this file's.
  void add_needs(VolumeSource& source) const {
    const Shape chunk = to_reader_.apply(stored_.chunk);
    std::ranges::transform(source.chunk, chunk, source.chunk.begin(), std::ranges::max);
    source.buffer_bytes += stored_.buffer_bytes;
    const int64_t copies = is_as_stored() ? 0 : stored_.channels / channels_ + 2;
    source.buffer_bytes_per_value =
        std::max(source.buffer_bytes_per_value, copies * int64_t{sizeof(float)});
  }

  void read(const Box& turned_box, std::span<float> values) const {
    if (is_as_stored()) {
      stored_.read(turned_box, values);
      return;
    }
    const Box box = to_reader_.inverse().apply(turned_box, to_reader_.apply(shape_));
    // Where the reader takes planes for channels or channels for planes, the file gives them all.
    Box in_file = box;
    if (stored_.shape != shape_) {
      in_file.origin[0] = 0;
      in_file.shape[0] = stored_.shape[0];
    }
    Buffer<float> as_read(stored_.channels * voxel_count(in_file.shape));
    stored_.read(in_file, as_read);
    if (const int64_t voxels = voxel_count(box.shape); dropped_alpha_)
      require_opaque(std::span(as_read.end() - voxels, voxels), *dropped_alpha_, file_);
    const int64_t first = (box.origin[0] - in_file.origin[0]) * box.shape[1] * box.shape[2];
    const Buffer<float> kept(std::span(&as_read[first], values.size()));
    std::ranges::copy(to_reader_.apply(kept, box.shape), values.begin());
  }

 private:
  bool is_as_stored() const {
    return stored_.shape == shape_ && stored_.channels == channels_ && to_reader_ == AxisMap();
  }

  fs::path file_;
  VolumeSource stored_;
  Shape shape_;  ///< The view's, before it is turned.
  int64_t channels_;
  AxisMap to_reader_;
  std::optional<float> dropped_alpha_;
};

}  // namespace

std::optional<BoxedScan> boxed_scan_of(std::vector<View> views, const std::vector<fs::path>& files,
                                       int64_t channels, bool resample_channels) {
  const Scan scan = scan_of(views, files, channels, resample_channels);
  VolumeSource source{channels, scan.image.shape, scan.image.spacing};
  std::vector<FileBoxes> parts;
  for (size_t i = 0; i < files.size(); ++i) {
    std::optional<VolumeSource> stored = open_boxes(files[i]);
    if (!stored || views[i].is_resampled) return std::nullopt;
    parts.emplace_back(files[i], std::move(*stored), views[i]).add_needs(source);
  }
  const auto warnings = std::make_shared<std::set<std::string>>();
  source.read = [parts, warnings](const Box& box, std::span<float> values) {
    for (const FileBoxes& part : parts) {
      const std::span own = values.first(part.channels() * voxel_count(box.shape));
      part.read(box, own);
      if (zero_non_finite(own) > 0)
        warnings->insert(part.file().string() +
                         ": some values are NaN or infinite, and count as 0");
      values = values.subspan(own.size());
    }
  };
  return BoxedScan{scan, source, warnings};
}

ChannelReader turned(ChannelReader read, const AxisMap& map, const Shape& shape) {
  if (map == AxisMap()) return read;
  return [=, read = std::move(read)](int64_t channel, const Box& box, std::span<float> values) {
    const Box before = map.inverse().apply(box, map.apply(shape));
    read(channel, before, values);
    std::ranges::copy(map.apply(Buffer<float>(values), before.shape), values.begin());
  };
}

void stage_boxes(StagedFiles& files, const fs::path& file, BoxedSamples samples,
                 const ScanGeometry& geometry) {
  const Shape shape = geometry.shape();
  prepare_result(files, file, shape, voxel_count(shape), geometry);
  samples.read = turned(std::move(samples.read), geometry.to_reader.inverse(), shape);
  files.write(file, [&](const fs::path& staged) {
    write_boxes(staged, geometry.result_layout(), samples);
  });
}

}  // namespace tileseg
