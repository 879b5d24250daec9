#include "trainers.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "architecture.h"

namespace tileseg {
namespace {

constexpr const char* kWaysOut =
    "pass `trust_trainer`; otherwise export the network and run it with `networks`";

/// A name belongs here only if its source builds the network from the plans and changes nothing in
/// it. nnUNetTrainerBN is the exception, since its weights show the change.
bool is_known_trainer(std::string_view name) {
  const auto is_one_of = [&](std::string_view stem, std::initializer_list<std::string_view> ends) {
    return name.starts_with(stem) && std::ranges::count(ends, name.substr(stem.size())) > 0;
  };
  // clang-format off
  const bool released = name == "nnUNet_Trainer_BS8" || is_one_of("nnUNetTrainer", {
      "", "Adam", "Adam1en3", "Adam3en4", "Adan", "Adan1en1", "Adan1en3", "Adan3en4",
      "AdanCosAnneal", "BN", "Benchmark_5epochs", "Benchmark_5epochs_noDataLoading", "CELoss",
      "CELoss_5epochs", "CosAnneal", "DA5", "DA5Segord0", "DA5_10epochs", "DA5ord0",
      "DiceCELoss_noSmooth", "DiceLoss", "DiceTopK10Loss", "NoDA", "NoDeepSupervision",
      "NoMirroring", "Topk10Loss", "Topk10LossLS01", "VanillaAdam", "VanillaAdam1en3",
      "VanillaAdam3en4", "_100epochs", "_10epochs", "_1epoch", "_2000epochs",
      "_2000epochs_NoMirroring", "_20epochs", "_250epochs", "_250epochs_NoMirroring",
      "_4000epochs", "_4000epochs_NoMirroring", "_500epochs", "_50epochs", "_5epochs",
      "_750epochs", "_8000epochs", "_8000epochs_NoMirroring", "_DASegOrd0",
      "_DASegOrd0_NoMirroring", "_noDummy2DDA", "_onlyMirror01", "_onlyMirror01_1500ep",
      "_onlyMirror01_DA5", "_onlyMirror01_DASegOrd0", "_probabilisticOversampling",
      "_probabilisticOversampling_010", "_probabilisticOversampling_033", "_warmup"});
  // nnU-Net 2.9 fine-tunes with these. Those named after Primus only share its optimiser.
  const bool fine_tuning = is_one_of("PretrainedTrainer", {
      "", "_150ep", "_150ep_nomirroring", "_300ep", "_Primus", "_Primus_150ep", "_adam_150ep",
      "_adam_150ep_nomirroring", "_adam__nomirroring", "_nomirroring", "_smallerlr"}) ||
    is_one_of("DynamicPretrainedTrainer", {
      "", "_adam_150ep", "_adam_150ep_nomirroring", "_nomirroring"});
  // The first is MOOSE's, and the others are TotalSegmentator's.
  const bool published = is_one_of("nnUNetTrainer", {
      "_2000_epochs_DA5NoMirroring", "DiceTopK10Loss_2000epochs", "SkeletonRecall",
      "_MOSAIC_1k_QuarterLR_NoMirroring"});
  // clang-format on
  return released || fine_tuning || published;
}

void require_stock_class(const Field& name) {
  const std::string text = name.text();
  if (text == name.class_name() || text.starts_with("dynamic_network_architectures.")) return;
  name.fail("'" + text + "' is not nnU-Net's own " + name.class_name() +
            ", and tileseg does not run its code. If it computes the same, " + kWaysOut);
}

}  // namespace

void require_known_trainer(const Checkpoint& checkpoint) {
  if (is_known_trainer(checkpoint.trainer())) return;
  checkpoint.fail("its trainer '" + checkpoint.trainer() +
                  "' is not a known one, and may have changed the network in a way that the "
                  "weights do not show, such as its norm or activation. If it builds the network "
                  "as plans.json describes it, " +
                  kWaysOut);
}

void require_stock_classes(const Configuration& configuration) {
  require_stock_class(network_class(configuration));
  const auto architecture = configuration.find("architecture");
  const auto arguments = architecture ? architecture->find("arch_kwargs") : std::nullopt;
  if (const auto block = arguments ? arguments->find("block") : std::nullopt)
    require_stock_class(*block);
}

}  // namespace tileseg
