#include "tileseg/totalsegmentator.h"

#include <chrono>

#include "batch/unbound_thread.h"
#include "formats/dicom/dicom_source.h"
#include "formats/formats.h"
#include "formats/nifti/nifti.h"
#include "labels/morphology.h"
#include "outputs/dicom_results.h"
#include "outputs/mask.h"
#include "outputs/preview.h"
#include "scan/scan_planner.h"
#include "task/steps/load_steps.h"
#include "task/task_run.h"
#include "tools/totalsegmentator/class_statistics.h"
#include "tools/totalsegmentator/nifti_masks.h"
#include "tools/totalsegmentator/result_files.h"
#include "tools/totalsegmentator/run_report.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Options = TotalSegmentatorOptions;

/// An image and its labels on one grid, along RAS.
struct Labelled {
  Image image;
  LabelMap labels;
};

/// Gives the labels and the classes the numbers of TotalSegmentator 1, and drops those it lacked.
void renumber_as_v1(LabelMap& labels, std::vector<NamedLabel>& classes, bool is_subset) {
  std::vector<uint16_t> values(classes.back().value + 1);
  std::vector<NamedLabel> old_classes;
  const TaskInfo old_task = describe_task("total_v1");
  for (uint16_t value = 1; const std::string& name : old_task.labels) {
    const auto own = std::ranges::find(classes, name, &NamedLabel::name);
    if (own != classes.end()) values[own->value] = value;
    if (own != classes.end() || !is_subset) old_classes.push_back({value, name});
    ++value;
  }
  Buffer<uint16_t> renumbered(labels.voxels.size());
  std::ranges::transform(labels.voxels, renumbered.begin(),
                         [&](uint16_t label) { return values[label]; });
  labels.voxels = renumbered;
  classes = old_classes;
}

class TotalSegmentatorRun {
 public:
  explicit TotalSegmentatorRun(const Options& options)
      : options_(options),
        header_(read_image(options.input, PngValues::kItk, Extent::kHeader)),
        chosen_(choose_task(options,
                            options.follows_modality ? header_.dicom_modality.value_or("") : "")),
        paths_(result_paths(options, chosen_)),
        saves_coarse_grid_(options.save_lowres && !options.higher_order_resampling) {
    check_options();
    note_idle_options();
  }

  TotalSegmentatorResult run(Session& session) {
    const auto start = std::chrono::steady_clock::now();
    ResultFiles files(paths_, chosen_, options_);
    warn(chosen_.warnings);
    const Task task = load_definition(chosen_.definition, options_.download);
    files.make_folders();
    warn(files.warnings());
    const ModelSet& models = session.load(task);
    warn(models.warnings());
    read_scan(task);
    segment(session, task);

    TotalSegmentatorResult result;
    const FileGrid grid = FileGrid::of_scan(*scan_.geometry, header_.dicom_modality.has_value());
    if (options_.statistics) result.statistics = statistics(grid);
    if (!paths_.statistics.empty())
      files.for_file(paths_.statistics).write_text(paths_.statistics, result.statistics);
    if (!paths_.preview.empty()) {
      stage_preview(files.for_file(paths_.preview), paths_.preview, scan_, whole_.labels,
                    task.dataset(), mask_stem(options_.output));
    }
    const Labelled& saved = saves_coarse_grid_ ? coarse_ : whole_;
    const FileGrid saved_grid =
        saves_coarse_grid_ ? grid.resampled(*scan_.geometry, coarse_.image) : grid;
    stage_classes(files, saved, saved_grid);
    result.nifti = stage_multilabel(files, saved.labels, saved_grid);
    if (writes_dicom()) stage_dicom_objects(files);
    stop_if_asked();
    result.files = files.commit();

    if (!paths_.report.empty()) {
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      files.for_file(paths_.report)
          .write_text(
              paths_.report,
              run_report(options_, chosen_, models.predictor(0, 0).options().device, time.count()));
      result.files.push_back(files.commit().front());
    }
    return result;
  }

 private:
  bool writes_dicom() const { return !paths_.dicom_seg.empty() || !paths_.dicom_rtstruct.empty(); }

  void stop_if_asked() const {
    if (options_.should_stop && options_.should_stop()) throw Cancelled();
  }

  void check_options() {
    if (options_.stats_aggregation != "mean" && options_.stats_aggregation != "median")
      throw OptionError("`stats_aggregation` must be mean or median");
    if (options_.save_lowres && !options_.fast && !options_.fastest)
      throw OptionError("`save_lowres` needs `fast` or `fastest`");
    if (saves_coarse_grid_ && chosen_.is_cropped)
      throw OptionError("`save_lowres` goes with neither `roi_subset` nor `body_seg`");
    if (writes_dicom() && saves_coarse_grid_)
      throw OptionError("`save_lowres` goes only with `output_type=nifti`");
    if (const std::string problem = dicom_source_problem(header_.layout.dicom.get());
        writes_dicom() && !problem.empty())
      throw OptionError(options_.input.string() + ": " + problem);
    if (header_.layout.frame.dimensions != 3)
      throw InputError(options_.input.string() + ": it is a 2D image, but the task needs a volume");
  }

  void note_idle_options() {
    const auto warn_if = [this](bool holds, const char* warning) {
      if (holds) chosen_.warnings.emplace_back(warning);
    };
    const Options& given = options_;
    warn_if(given.save_lowres && !saves_coarse_grid_,
            "`save_lowres` has no effect with `higher_order_resampling`");
    warn_if(given.v1_order &&
                (chosen_.name != "total" || (paths_.multilabel.empty() && !given.returns_image)),
            "`v1_order` affects only the task total's NIfTI file with all labels");
    warn_if(given.no_derived_masks && chosen_.name != "body",
            "`no_derived_masks` affects only the task body");
    warn_if(given.preview && paths_.preview.empty(), "`preview` needs an output");
    warn_if(given.statistics && given.statistics_extra && given.fast,
            "`fast` measures on the model's coarse grid, so `statistics_extra` adds nothing");
    warn_if(!given.statistics && (given.statistics_extra || given.stats_include_incomplete ||
                                  given.stats_aggregation != "mean"),
            "the options for statistics have no effect without `statistics`");
  }

  void warn(const std::vector<std::string>& warnings) const {
    if (options_.on_warning) std::ranges::for_each(warnings, options_.on_warning);
  }

  void read_scan(const Task& task) {
    const ScanPlanner planner({&task.first_member()}, {}, options_.any_modality);
    scan_ = planner.read({options_.input}, planner.plan({options_.input}));
    warn(scan_.warnings);
    whole_.image = image_for(task, scan_);
    for (const std::string& warning : plausibility_warnings(task, scan_.image))
      warn({options_.input.string() + ": " + warning});
  }

  void segment(Session& session, const Task& task) {
    ScanRequest request{.on_progress = options_.on_progress, .should_stop = options_.should_stop};
    if (saves_coarse_grid_ || (options_.statistics && options_.fast)) {
      coarse_.image = whole_.image;
      request.on_volume = [this](const std::string& name, const TaskVolume& volume) {
        if (name == kCoarseImage) coarse_.image = std::get<Image>(volume);
        if (name == kCoarseLabels) coarse_.labels = std::get<LabelMap>(volume);
      };
    }
    Image image = whole_.image;
    const bool is_needed_later = (options_.statistics && !request.on_volume) ||
                                 !paths_.preview.empty() || paths_.has_body_and_skin;
    if (!is_needed_later) whole_.image.voxels = scan_.image.voxels = {};
    try {
      const ScanResult result = session.run(task, std::move(image), request);
      whole_.labels = result.labels;
      warn(result.warnings);
    } catch (const InputError& error) {
      throw InputError(options_.input.string() + ": " + error.what());
    }
  }

  std::string statistics(const FileGrid& grid) const {
    const Labelled& measured = options_.fast || saves_coarse_grid_ ? coarse_ : whole_;
    return class_statistics(measured.image, measured.labels, chosen_.classes, grid.from_ras,
                            options_, options_.statistics_extra && !options_.fast);
  }

  void stage_classes(ResultFiles& files, const Labelled& result, const FileGrid& grid) const {
    if (paths_.class_folder.empty()) return;
    const auto stage = [&](const LabelMap& labels, const std::vector<NamedLabel>& classes) {
      stage_class_masks(files.for_classes(), paths_.class_folder, labels, grid, classes);
    };
    stage(result.labels, chosen_.classes);
    if (!paths_.has_body_and_skin) return;
    stage(dilated(result.labels, 0), {{1, "body"}});
    stage(skin_of(result.labels, result.image), {{1, "skin"}});
  }

  /// Returns the file's bytes if the caller wants them.
  std::string stage_multilabel(ResultFiles& files, LabelMap labels, const FileGrid& grid) const {
    if (paths_.multilabel.empty() && !options_.returns_image) return {};
    std::vector<NamedLabel> classes = chosen_.classes;
    if (options_.v1_order && chosen_.name == "total")
      renumber_as_v1(labels, classes, classes.size() < chosen_.definition.info.labels.size());
    std::string bytes = multilabel_nifti(labels, grid, classes);
    if (!paths_.multilabel.empty()) {
      files.for_file(paths_.multilabel).write(paths_.multilabel, [&](const fs::path& staged) {
        write_nifti_bytes(staged, bytes);
      });
    }
    if (!options_.returns_image) bytes = {};
    return bytes;
  }

  void stage_dicom_objects(ResultFiles& files) const {
    DicomDescription description{.model = "TotalSegmentator " + chosen_.definition.info.name};
    for (const auto& [value, name] : chosen_.classes)
      description.segments.push_back({name, {value}});
    const LabelMap stored = to_stored_axes(whole_.labels, *scan_.geometry);
    for (const auto& [file, object] : {std::pair(paths_.dicom_seg, DicomObject::kSeg),
                                       std::pair(paths_.dicom_rtstruct, DicomObject::kRtStruct)}) {
      if (file.empty()) continue;
      stage_dicom(files.for_file(file), file, object,
                  std::span(stored.voxels.data(), stored.voxels.size()), scan_.geometry->stored,
                  description, [this] { stop_if_asked(); });
    }
  }

  const Options& options_;
  StoredImage header_;
  ChosenTask chosen_;
  ResultPaths paths_;
  bool saves_coarse_grid_;
  Scan scan_;
  Labelled whole_;
  Labelled coarse_;  ///< It is kept only if it is saved or measured.
};

}  // namespace

TotalSegmentatorResult run_totalsegmentator(Session& session, const Options& options) {
  const UnboundThread on_all_cores;
  return TotalSegmentatorRun(options).run(session);
}

}  // namespace tileseg
