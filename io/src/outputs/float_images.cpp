#include "outputs/float_images.h"

#include "formats/formats.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

class FloatImage : public Output {
 public:
  using Ask = std::function<void(ConsensusPlan&)>;
  using Values = std::function<Buffer<float>(const Consensus&)>;

  /// `ask` makes the consensus keep what `values` reads.
  FloatImage(OutputFile file, Ask ask, Values values)
      : file_(std::move(file)), ask_(std::move(ask)), values_(std::move(values)) {}

  OutputSource source() const override { return OutputSource::kConsensus; }
  std::vector<OutputFile> files() const override { return {file_}; }

  void add_needs(TaskNeeds& needs) const override {
    ask_(needs.consensus);
    needs.add_step(3 * sizeof(float));  // The image is computed, turned and encoded.
  }

  void stage(StagedFiles& staged, const std::vector<fs::path>& paths,
             const CaseData& data) const override {
    stage_float_image(staged, paths.front(), data.scan.image.shape, values_(*data.consensus),
                      *data.scan.geometry);
  }

 private:
  OutputFile file_;
  Ask ask_;
  Values values_;
};

}  // namespace

std::unique_ptr<const Output> entropy_output(const std::string& ending) {
  return std::make_unique<FloatImage>(
      OutputFile{"entropy", ending}, [](ConsensusPlan& plan) { plan.entropy = true; },
      [](const Consensus& consensus) { return consensus.images().entropy(); });
}

std::unique_ptr<const Output> disagreement_output(const std::string& ending) {
  return std::make_unique<FloatImage>(
      OutputFile{"disagreement", ending}, [](ConsensusPlan& plan) { plan.fold_labels = true; },
      [](const Consensus& consensus) {
        return fold_disagreement(consensus.labels(), consensus.fold_labels());
      });
}

std::unique_ptr<const Output> probability_map_output(int64_t channel, OutputFile file) {
  return std::make_unique<FloatImage>(
      std::move(file), [channel](ConsensusPlan& plan) { plan.maps.insert(channel); },
      [channel](const Consensus& consensus) { return consensus.images().map(channel); });
}

void stage_float_image(StagedFiles& files, const fs::path& file, const Shape& shape,
                       const Buffer<float>& values, const ScanGeometry& geometry) {
  if (const auto name = parse_image_name(file); name && name->ending != float_image_ending(file)) {
    throw OutputError(file.string() + ": a " + name->ending + " file cannot hold floats");
  }
  prepare_result(files, file, shape, values.size(), geometry);
  Buffer<float> turned = geometry.to_reader.inverse().apply(values, shape);
  const std::span bytes(reinterpret_cast<char*>(turned.data()), turned.size() * sizeof(float));
  const StoredSamples stored{SampleType::kFloat32, Buffer<char>(bytes)};
  files.write(
      file, [&](const fs::path& staged) { write_image(staged, geometry.result_layout(), stored); });
}

std::string float_image_ending(const fs::path& mask) {
  const auto name = parse_image_name(mask);
  if (!name || name->format == Format::kGipl) return ".nii.gz";
  return name->format == Format::kPng || name->format == Format::kBmp ? ".tif" : name->ending;
}

}  // namespace tileseg
