#include "outputs/probability_store.h"

#include "scan/properties_file.h"
#include "scan/scan_boxes.h"

namespace tileseg {
namespace {

std::vector<std::string> output_names(const Dataset& dataset) {
  std::vector<std::string> names;
  if (dataset.region_labels.empty()) names.emplace_back("background");
  for (const Structure& structure : dataset.structures) names.push_back(structure.name);
  return names;
}

class ProbabilityStore : public Output {
 public:
  OutputSource source() const override { return OutputSource::kClasses; }
  std::vector<OutputFile> files() const override { return probability_store_files(); }

  void add_needs(TaskNeeds& needs) const override {
    needs.consensus.whole_classes = true;
    needs.writes_boxes = true;
    needs.add_step(sizeof(float) + 1);  // One class, and a block of the scratch file.
  }

  void stage(StagedFiles& staged, const std::vector<std::filesystem::path>& paths,
             const CaseData& data) const override {
    BoxedSamples samples{.kind = BoxedSamples::Kind::kProbabilities,
                         .type = SampleType::kUint16,
                         .read = data.read_probabilities,
                         .channel_names = output_names(data.dataset)};
    const Box whole{{}, data.scan.image.shape};
    Buffer<float> mean(samples.read ? 0 : voxel_count(whole.shape));
    if (!samples.read) {
      samples.begin_channel = [&](int64_t /*channel*/) {
        data.stop_if_asked();
        data.consensus->average_next_class(mean);
      };
      samples.read = [&](int64_t /*channel*/, const Box& box, std::span<float> values) {
        copy_shared(mean.data(), whole, values.data(), box);
      };
    }
    stage_boxes(staged, paths.front(), samples, *data.scan.geometry);
    staged.write_text(paths.back(),
                      properties_pickle(*data.scan.geometry,
                                        data.first_stage.model.pipeline().transpose, data.crop));
  }
};

}  // namespace

std::unique_ptr<const Output> probability_store_output() {
  return std::make_unique<ProbabilityStore>();
}

std::vector<OutputFile> probability_store_files() {
  return {{"probabilities", ".ome.zarr"}, {"probabilities", ".pkl"}};
}

ChannelReader probabilities_in(const ZarrVolume& volume, double steps) {
  return [volume, steps](int64_t channel, const Box& box, std::span<float> values) {
    volume.read(channel, box, values);
    for (float& value : values) value /= static_cast<float>(steps);
  };
}

}  // namespace tileseg
