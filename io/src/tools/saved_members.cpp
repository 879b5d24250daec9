#include "tools/saved_members.h"

#include "cases/cases.h"
#include "files/naming_errors.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "formats/npz/npz_file.h"
#include "formats/vector3.h"
#include "formats/zarr/ome_zarr.h"
#include "outputs/probability_store.h"
#include "scan/recorded_geometry.h"
#include "scan/scan_boxes.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Members are averaged in pieces that stay in the processor's cache.
constexpr int64_t kPieceVoxels = int64_t{1} << 18U;

class NpzMember : public ProbabilitySource {
 public:
  explicit NpzMember(ProbabilityReader reader) : reader_(std::move(reader)) {}

  int64_t piece_voxels() const override { return kPieceVoxels; }
  bool needs_fetching() const override { return true; }
  void fetch(int64_t voxels) override {
    if (piece_.empty()) piece_ = Buffer<float>(kPieceVoxels);
    reader_.read(std::span(piece_.data(), voxels));
  }
  void add_piece_to(int64_t /*index*/, std::span<float> sums) override {
    std::ranges::transform(sums, piece_, sums.begin(), std::plus());
  }

 private:
  ProbabilityReader reader_;
  Buffer<float> piece_;
};

/// One box of a member's store, of which one class is held at a time.
class StoreMember : public ProbabilitySource {
 public:
  StoreMember(ChannelReader read, const Box& box) : read_(std::move(read)), box_(box) {}

  int64_t piece_voxels() const override { return kPieceVoxels; }
  bool needs_fetching() const override { return true; }
  void fetch(int64_t /*voxels*/) override {
    if (next_voxel_ < values_.size()) return;
    if (values_.empty()) values_ = Buffer<float>(voxel_count(box_.shape));
    read_(next_class_++, box_, values_);
    next_voxel_ = 0;
  }
  void add_piece_to(int64_t /*index*/, std::span<float> sums) override {
    std::ranges::transform(sums, std::span(values_).subspan(next_voxel_), sums.begin(),
                           std::plus());
    next_voxel_ += std::ssize(sums);
  }

 private:
  ChannelReader read_;
  Box box_;
  Buffer<float> values_;
  int64_t next_class_ = 0;
  int64_t next_voxel_ = 0;
};

ScanGeometry geometry_in(const fs::path& file, const Shape& shape) {
  const CaseProperties properties = read_case_properties(file);
  return naming(file, [&] { return recorded_geometry(properties, shape); });
}

/// Readers that do and do not reorient can give arrays of one shape along different axes.
void require_same_axes(const fs::path& other_file, const ScanGeometry& first) {
  if (!is_present(other_file)) return;
  const Frame other = geometry_in(other_file, first.shape()).reoriented_frame();
  for (int axis = 0; axis < 3; ++axis) {
    // Readers may choose differently between a qform and an sform, so a tilt is let pass.
    if (dot(other.directions[axis], first.reoriented_frame().directions[axis]) < std::sqrt(0.5)) {
      throw InputError(other_file.string() +
                       ": its probabilities are not oriented as those of the first folder are");
    }
  }
}

struct Member {
  int64_t classes = 0;
  Shape shape{};
  std::unique_ptr<ProbabilitySource> source;
  ChannelReader read;  ///< Only a store has this and `grid`.
  std::optional<OmeGrid> grid;
};

Member open_npz(const SavedFiles& files) {
  ProbabilityReader reader(files.probabilities);
  return {reader.classes(), reader.shape(), std::make_unique<NpzMember>(std::move(reader))};
}

/// A store lies along the scan's own axes, and an .npz along the reader's.
Member open_store(const SavedFiles& files) {
  const ZarrImage image =
      naming(files.probabilities, [&] { return open_zarr_image(files.probabilities); });
  if (!image.probability_steps)
    throw InputError(files.probabilities.string() +
                     ": it is not marked as a store of probabilities");
  const Shape stored = image.volume.shape();
  const AxisMap to_reader = geometry_in(files.properties, stored).to_reader;
  const ChannelReader read =
      turned(probabilities_in(image.volume, *image.probability_steps), to_reader, stored);
  const Box whole{{}, to_reader.apply(stored)};
  return {image.volume.channels(), whole.shape, std::make_unique<StoreMember>(read, whole), read,
          image.grid};
}

}  // namespace

SavedFiles::SavedFiles(const fs::path& folder, const std::string& name, const fs::path& mask)
    : probabilities(folder / (name + ".npz")), properties(folder / (name + ".pkl")) {
  Case run{.name = name, .output = mask};
  run.has_own_output = !is_present(run.path_of(probability_store_files().front()));
  const fs::path store = run.path_of(probability_store_files().front());
  const ResultRecord record(mask);
  const bool is_npz_current = is_present(probabilities) &&
                              record.recorded_origin(probabilities) == record.recorded_origin(mask);
  if (!is_present(store) || is_npz_current) return;
  probabilities = store;
  properties = run.path_of(probability_store_files().back());
}

std::vector<std::pair<std::string, fs::path>> SavedFiles::in(const fs::path& folder) {
  std::vector<std::pair<std::string, fs::path>> found;
  const OutputFile kind = probability_store_files().front();
  const std::string beside_one_mask = "_" + kind.kind + kind.ending;
  for (const fs::path& file : list_folder(folder).files) {
    const std::string name = file.filename();
    if (file.extension() == ".npz") found.emplace_back(file.stem(), file);
    if (name.ends_with(beside_one_mask))
      found.emplace_back(name.substr(0, name.size() - beside_one_mask.size()), file);
  }
  const fs::path stores = folder / kind.kind;
  for (const fs::path& file :
       is_folder(stores) ? list_folder(stores).files : std::vector<fs::path>()) {
    if (const auto name = parse_image_name(file); name && is_store(file))
      found.emplace_back(name->stem, file);
  }
  return found;
}

SavedMembers::SavedMembers(const std::vector<SavedFiles>& files, const Dataset& dataset)
    : dataset_(dataset) {
  for (const SavedFiles& each : files) {
    Member member = is_store(each.probabilities) ? open_store(each) : open_npz(each);
    if (member.classes != dataset.output_channels()) {
      throw InputError(each.probabilities.string() + " has " + std::to_string(member.classes) +
                       " classes or regions, but dataset.json has " +
                       std::to_string(dataset.output_channels()));
    }
    if (sources_.empty()) {
      geometry_ = geometry_in(each.properties, member.shape);
      geometry_.stored.ome = member.grid;
      pickle_ = read_case_properties(each.properties).pickle;
    } else if (member.shape != geometry_.shape()) {
      throw InputError(each.probabilities.string() + " has " + to_string(member.shape) +
                       " voxels, but " + files.front().probabilities.string() + " has " +
                       to_string(geometry_.shape()));
    } else {
      require_same_axes(each.properties, geometry_);
    }
    sources_.push_back(std::move(member.source));
    if (member.read) stores_.push_back(member.read);
  }
}

ChannelReader SavedMembers::labels() const {
  return [this](int64_t /*channel*/, const Box& box, std::span<float> values) {
    std::vector<std::unique_ptr<ProbabilitySource>> members;
    members.reserve(stores_.size());
    for (const ChannelReader& store : stores_)
      members.push_back(std::make_unique<StoreMember>(store, box));
    Averager averager(std::move(members), LabelChoice(box.shape, dataset_.region_labels));
    for (int64_t index = 0; index < dataset_.output_channels(); ++index)
      averager.count_class(index, voxel_count(box.shape));
    std::ranges::copy(averager.labels().voxels, values.begin());
  };
}

Averager SavedMembers::take_averager() {
  return {std::move(sources_), LabelChoice(geometry_.shape(), dataset_.region_labels)};
}

}  // namespace tileseg
