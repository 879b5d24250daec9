// The interface behind everything that a case can write beside its mask. Guarding, resuming and the
// dry run all ask it, so a new output is one new class and its line in output_plan.cpp.
#pragma once

#include "formats/boxed_samples.h"
#include "scan/scan_geometry.h"
#include "task/task_needs.h"

namespace tileseg {

/// One of an output's files. In a folder of results it is `KIND/case.ENDING`, where tools that look
/// for masks pass it over. Beside a single mask it is `mask_KIND.ENDING`. With no kind, it takes
/// the mask's own name with this ending.
struct OutputFile {
  std::string kind;
  std::string ending;
  /// Whether the file is made from the finished mask alone. OutputPlan sets this.
  bool describes_mask = false;
  /// For such a file, the digest of any other settings that shape it. A resumed run makes the file
  /// again if they have changed.
  std::string settings;
};

/// What an output is made from. A case's outputs are staged in this order.
enum class OutputSource : uint8_t {
  kClasses,    ///< It takes the probabilities from the consensus as they are averaged.
  kConsensus,  ///< It reads the finished consensus, whose labels are not postprocessed yet.
  kMask,       ///< It describes the final mask, so a resumed run can make it without the network.
};

/// One case as an output sees it. Everything lies along the reader's axes.
struct CaseData {
  /// The mask's own name. Unlike that of a scan's folder, it tells no more than the results do.
  std::string name;
  const Scan& scan;  ///< The scan has its voxels only if an output needs them.
  const ModelFolder& first_stage;
  const Dataset& dataset;
  Box crop;                        ///< The first stage's crop, along that model's axes.
  Consensus* consensus = nullptr;  ///< It is null for an output that is made from the mask.
  LabelMap mask;                   ///< It is empty unless the output is made from the mask.
  /// Throws Cancelled if the run is to stop. Long work calls it now and then.
  std::function<void()> stop_if_asked;
  /// After a run in blocks, this gives the probabilities in place of `consensus`.
  ChannelReader read_probabilities;
};

/// An output is immutable, and serves all cases of a batch from several threads.
class Output {
 public:
  virtual ~Output() = default;

  virtual OutputSource source() const = 0;
  virtual std::vector<OutputFile> files() const = 0;
  /// Adds what the run must keep for this output, and the memory that staging it takes.
  virtual void add_needs(TaskNeeds& needs) const = 0;
  /// Says why the output cannot be made for a scan, which then does not run. Empty if it can.
  virtual std::string objection_to(const ScanHeader& /*scan*/) const { return {}; }
  /// Stages the files at `paths`, which follow the order of files(). Throws OutputError.
  virtual void stage(StagedFiles& staged, const std::vector<std::filesystem::path>& paths,
                     const CaseData& data) const = 0;
};

}  // namespace tileseg
