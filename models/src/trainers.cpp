#include "trainers.h"

#include <algorithm>
#include <array>

namespace tileseg {

bool is_stock_trainer(std::string_view name) {
  constexpr std::string_view kStem = "nnUNetTrainer";
  // clang-format off
  constexpr auto kVariants = std::to_array<std::string_view>({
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
  // clang-format on
  return name.starts_with(kStem) && std::ranges::count(kVariants, name.substr(kStem.size())) > 0;
}

}  // namespace tileseg
