#include "batch/recipe.h"

#include <oneapi/tbb/parallel_for.h>
#include <zlib.h>

#include <random>

#include "files/digest.h"
#include "files/json_file.h"
#include "task/steps/definition.h"
#include "tileseg/option_table.h"

namespace tileseg {
namespace {

using Json = nlohmann::ordered_json;

/// Of the weights in memory, whose file may have changed since. Every run pays for this, so only a
/// quick checksum of each tensor goes into the digest.
std::string digest_of_weights(const FoldWeights& fold) {
  const auto checksum = [](const Buffer<float>& values) {
    return std::to_string(
        crc32_z(0, reinterpret_cast<const Bytef*>(values.data()), values.size() * sizeof(float)));
  };
  std::vector<std::string> layers(fold.size());
  tbb::parallel_for(size_t{0}, fold.size(), [&](size_t i) {
    layers[i] = checksum(fold[i].weight) + " " + checksum(fold[i].bias);
  });
  return digest_of_text(Json(layers).dump());
}

std::vector<std::string> weights_of(const ModelFolder& folder, Passes passes) {
  std::vector<std::string> digests;
  for (const FoldWeights& fold : folder.model.folds()) digests.push_back(digest_of_weights(fold));
  for (const std::filesystem::path& file : folder.networks) digests.push_back(digest_of_file(file));
  // A borrowed network's weights cannot be seen and may change, so no other run matches this one.
  if (digests.empty()) digests.push_back("borrowed " + std::to_string(std::random_device()()));
  // The order of the folds is of no account, unless it chooses the passes of exported networks.
  if (folder.networks.empty() || passes == Passes()) std::ranges::sort(digests);
  return digests;
}

std::string digest_of_steps(const Postprocessing& postprocessing) {
  Json steps;
  for (const auto& [labels, background] : postprocessing.steps())
    steps.push_back({{"labels", labels}, {"background", background}});
  return steps.empty() ? "" : digest_of_text(steps.dump());
}

}  // namespace

std::string recipe_of(const ModelSet& models, const BatchOptions& options,
                      const ScanPlanner& planner, const Postprocessing& postprocessing) {
  const PredictorOptions& settings = models.predictor(0, 0).options();
  Json stages = Json::array();
  for (const auto& [folder, feeds_next] : models.stages()) {
    const bool mirrors = models.predictor(0, stages.size()).options().mirror;
    stages.push_back(
        {{"role", feeds_next ? "previous_stage" : "member"},
         {"configuration", folder.configuration},
         {"plans", digest_of_text(folder.plans_json)},
         {"dataset", digest_of_text(folder.dataset_json)},
         {"weights", weights_of(folder, settings.passes)},
         {"mirror_axes", mirrors ? folder.model.pipeline().mirror_axes : std::vector<int>()},
         {"orientation", planner.orientation(stages.size()).code}});
  }
  Json recipe({{"command", "predict"},
               {"models", stages},
               {"step_size", settings.step_size},
               {"gaussian", settings.gaussian},
               {"passes", to_string(settings.passes)},
               {"fp16_corners", settings.fp16_corners},
               {"precision", word_for(settings.precision)},
               {"postprocessing", digest_of_steps(postprocessing)},
               {"keep_largest", options.keep_largest}});
  if (const TaskDefinition* task = models.task().definition()) {
    recipe["task"] = task->digest;
    recipe["step_size"] = Json::array();
    for (size_t stage = 0; stage < stages.size(); ++stage)
      recipe["step_size"].push_back(models.predictor(0, stage).options().step_size);
  }
  return text_of(recipe, -1, /*ascii=*/true);
}

}  // namespace tileseg
