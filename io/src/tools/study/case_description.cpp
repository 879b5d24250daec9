#include "tools/study/case_description.h"

#include "files/digest.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "outputs/float_images.h"
#include "outputs/preview.h"
#include "outputs/statistics.h"
#include "scan/input_identity.h"
#include "scan/input_names.h"
#include "scan/scan_view.h"
#include "task/add_warnings.h"
#include "tools/mask_alignment.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// It stands for the scan's digest in the origin of a file that was made from the mask alone.
constexpr std::string_view kWithoutScan = " without a scan";

std::string digest_of_mask(const fs::path& mask) {
  std::string digests;
  for (const fs::path& part : files_read_for(mask)) digests += digest_of_file(part);
  return digests;
}

/// Returns the share of the foreground on which the folds disagree, from the image that a run
/// without a record saved.
std::optional<Uncertainty> saved_uncertainty(const fs::path& mask, const LabelMap& stored_labels) {
  const Case run{.name = mask_stem(mask), .output = mask};
  const fs::path shares_file = run.path_of({"disagreement", float_image_ending(mask)});
  const fs::path entropy_file = run.path_of({"entropy", float_image_ending(mask)});
  if (!is_file(shares_file) || !is_file(entropy_file)) return std::nullopt;
  const Buffer<float> shares = read_image(shares_file).voxels;
  const Buffer<float> entropy = read_image(entropy_file).voxels;
  if (shares.size() != stored_labels.voxels.size() || entropy.size() != shares.size())
    return std::nullopt;
  // One stand-in for all folds differs from the result wherever any of them does.
  LabelMap dissent{stored_labels.shape, Buffer<uint16_t>(shares.size())};
  std::ranges::transform(stored_labels.voxels, shares, dissent.voxels.begin(),
                         [](uint16_t label, float share) {
                           return static_cast<uint16_t>(label + (share > 0 ? 1 : 0));
                         });
  return summarise_uncertainty(entropy, stored_labels, {dissent});
}

class CaseDescription {
 public:
  CaseDescription(const DescribeContext& context, const StudyCase& study_case)
      : context_(context),
        mask_(study_case.mask),
        files_(study_case.files),
        own_record_(mask_),
        record_(files_.output),
        warnings_(study_case.warnings) {
    const bool is_ours = own_record_.knows_main_file();
    std::vector<InputIdentity> known = own_record_.scan();
    std::ranges::copy(record_.scan(), std::back_inserter(known));
    const std::vector<InputIdentity> scan = identify(files_.inputs, known);
    // The record of a mask goes on saying what made that mask.
    provenance_ = is_ours ? Provenance{own_record_.recipe(), own_record_.scan()}
                          : made_by("describe", scan.empty() ? record_.scan() : scan);
    provenance_.notes = (is_ours ? own_record_ : record_).notes();
    described_ = digest_of_mask(mask_) + context.settings;
    std::string under_mask;
    if (scan.empty()) {
      under_mask = kWithoutScan;
    } else if (digest_of_scan(scan) != digest_of_scan(provenance_.scan)) {
      under_mask = " " + digest_of_scan(scan);
      if (!provenance_.scan.empty()) warnings_.emplace_back("its mask was made from another scan");
    }
    for (const OutputFile& output : context.outputs)
      provenance_.described_masks[files_.path_of(output)] = described_ + under_mask;
    if (own_record_.standing(mask_) == Standing::kEdited)
      warnings_.emplace_back("its mask has been edited since tileseg wrote it");
  }

  /// Returns whether there was anything to write.
  bool write_outdated_files() {
    StagedFiles staged(files_.output);
    const Case beside_mask{
        .name = files_.name, .output = mask_, .has_own_output = files_.has_own_output};
    for (const OutputFile& output : context_.outputs) {
      const fs::path file = files_.path_of(output);
      if (is_current(record_, file, file)) continue;
      if (const fs::path twin = beside_mask.path_of(output); is_current(own_record_, twin, file)) {
        provenance_.described_masks[file] =
            own_record_.recorded_origin(twin).value_or(Origin()).labels;
        staged.write(file, [&](const fs::path& copy) { fs::copy_file(twin, copy); });
        continue;
      }
      if (!scan_.geometry) read_mask_and_scan();
      if (output.kind == preview_file().kind) {
        stage_preview(staged, file, scan_, labels_, context_.dataset, files_.name);
      } else {
        stage_statistics(staged, file, scan_, labels_, context_.dataset);
      }
    }
    if (staged.files().empty()) return false;
    commit_result(staged, context_.guard, provenance_);
    return true;
  }

  Findings findings() const {
    Findings found{.name = files_.name, .notes = provenance_.notes};
    add_warnings(found.notes.warnings, warnings_);
    const ResultRecord record(files_.output);
    for (const OutputFile& output : context_.outputs) {
      const fs::path file = files_.path_of(output);
      if (record.recorded_origin(file).value_or(Origin()).labels.ends_with(kWithoutScan))
        add_warnings(found.notes.warnings, {kNoScanWarning});
      if (output.kind == preview_file().kind) {
        found.preview = file.lexically_relative(files_.output.parent_path());
      } else {
        read_statistics(file, context_.dataset, found);
      }
    }
    return found;
  }

 private:
  /// Whether `found` is what `wanted` would be. If the scan is gone, a file that was made with it
  /// is better than a new one.
  bool is_current(const ResultRecord& record, const fs::path& found, const fs::path& wanted) const {
    const std::optional<Origin> origin = record.recorded_origin(found);
    if (!origin || !record.holds(found, *origin)) return false;
    if (!files_.inputs.empty()) return *origin == provenance_.origin_of(wanted);
    return origin->labels == described_ || origin->labels.starts_with(described_ + " ");
  }

  /// A mask that holds the values of a dataset.json with gaps would get the wrong names.
  void require_positions(const LabelMap& labels) const {
    const Dataset& dataset = context_.dataset;
    const size_t classes = dataset.foreground_labels.size();
    if (!dataset.region_labels.empty() || classes == 0 ||
        dataset.foreground_labels.back() == classes || std::ranges::max(labels.voxels) <= classes)
      return;
    throw InputError(
        mask_.string() +
        ": it lies among predictions, which hold each class's position in dataset.json, "
        "but it holds a higher value; move it to a folder of its own");
  }

  void read_mask_and_scan() {
    std::vector<std::string> warnings;
    const Mask mask = context_.folder.read(mask_, warnings);
    require_positions(mask.labels);
    if (files_.inputs.empty()) {
      const fs::path& spacing = mask.geometry->spacing_file;
      if (!spacing.empty() && !is_present(spacing))
        warnings.emplace_back("it has no spacing file, so its volumes count voxels");
      scan_ = {{0, mask.labels.shape, mask.geometry->spacing, {}}, mask.geometry};
      labels_ = mask.labels;
    } else {
      read_scan_under(mask);
    }
    if (own_record_.knows_main_file()) return;
    CaseNotes& notes = provenance_.notes = {};
    for (const std::string& warning : warnings)
      notes.warnings.push_back(without_paths(warning, {mask_}));
    for (const std::string& warning : scan_.warnings)
      add_warnings(notes.warnings, {without_paths(warning, files_.inputs)});
    notes.uncertainty = saved_uncertainty(mask_, to_stored_axes(mask.labels, *mask.geometry));
  }

  void read_scan_under(const Mask& mask) {
    const fs::path& first = files_.inputs.front();
    // A picture's colours would pass for the planes of a stack, so its mask chooses the reader.
    const bool is_picture = mask.geometry->reader == ImageReader::kNaturalImage2D;
    const ImageReader reader =
        is_picture ? mask.geometry->reader : context_.folder.reader_for(first);
    std::vector<View> views = read_views(files_.inputs, reader, {}, Extent::kWhole);
    const bool has_orientation = views.front().image.has_orientation;
    int64_t channels = 0;
    int64_t alphas = 0;
    for (const View& view : views) {
      channels += view.image.channels;
      alphas += view.image.opaque_alpha ? 1 : 0;
    }
    if (const int64_t named = std::ssize(context_.dataset.channel_names); named > 0) {
      if (named < channels - alphas || named > channels) {
        throw InputError(first.string() + ": the case has " + counted(channels, "channel") +
                         ", but dataset.json names " + std::to_string(named));
      }
      channels = named;
    }
    // A run that made the mask has settled whether the channels may be resampled.
    scan_ = scan_of(views, files_.inputs, channels, own_record_.knows_main_file());
    const LabelMap stored = align_mask({{}, scan_.geometry, first, has_orientation}, mask,
                                       context_.options.ignore_geometry);
    labels_ = {scan_.image.shape, scan_.geometry->to_reader.apply(stored.voxels, stored.shape)};
  }

  const DescribeContext& context_;
  const fs::path& mask_;
  const Case& files_;
  ResultRecord own_record_;  ///< The record beside the mask.
  ResultRecord record_;      ///< The record in the output folder, which may be the same.
  std::vector<std::string> warnings_;
  Provenance provenance_;
  std::string described_;  ///< The digest of the mask and the settings.
  Scan scan_;
  LabelMap labels_;
};

}  // namespace

Findings describe_case(const DescribeContext& context, const StudyCase& study_case,
                       CaseResult& result) {
  if (!study_case.files.problem.empty()) throw InputError(study_case.files.problem);
  CaseDescription description(context, study_case);
  if (!description.write_outdated_files()) result.status = CaseResult::Status::kSkipped;
  return description.findings();
}

}  // namespace tileseg
