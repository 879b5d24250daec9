// What a batch reads and writes. batch.h runs it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tileseg {
#pragma GCC visibility push(default)

/// A case whose files the caller names.
struct ListedCase {
  std::vector<std::filesystem::path> inputs;  ///< The case's files, in the order of its channels.
  /// The file for the mask, beside which the case's other results go. If this is empty, all results
  /// go to the batch's output folder.
  std::filesystem::path output;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields' order is part of the API.
struct BatchOptions {
  /// The scans: a folder of `case_0000.nii.gz`, `case_0001.nii.gz`..., a manifest, or one scan.
  std::filesystem::path input;
  /// The files of a case's further channels, in order, if `input` is the file of its first.
  std::vector<std::filesystem::path> further_channels;
  /// The folder for the results. For one case it may be a file with an image ending.
  std::filesystem::path output;
  /// The folder of the labels that a cascade's previous stage gave. For one case it may be a file.
  std::filesystem::path previous_stage;
  /// How the training files were stored: a code such as "RAS", or the path of one of them. Scans
  /// are turned to that orientation where the model needs it. If this is empty, the model's
  /// validation masks give it. With "none", scans run as stored, as in nnU-Net.
  std::string reorient;
  /// Whether to write `case.npz` and `case.pkl`, which nnU-Net's ensembler reads.
  bool save_probabilities = false;
  /// Whether to write images of the entropy and, with several folds, of the folds' disagreement.
  bool save_uncertainty = false;
  /// The names of the classes or regions whose probabilities are written as images.
  std::vector<std::string> probability_maps;
  /// Whether to write a picture of each mask over its scan.
  bool preview = false;
  /// Whether to write a table of each label's volume and mean intensity.
  bool statistics = false;
  /// nnU-Net's postprocessing.pkl, whose steps are applied to the masks. If this is empty, a task
  /// that nnU-Net chose applies its own.
  std::filesystem::path postprocessing;
  /// Whether to apply Postprocessing::keep_largest to the masks. It excludes `postprocessing`.
  bool keep_largest = false;
  /// The JSON file that records the run, even a run that was stopped. It may be empty. A path that
  /// ends in a slash is a folder, where each part and attempt has a file from the moment it starts.
  std::filesystem::path report;
  /// Whether to skip the cases whose results exist. A case still runs if its record shows other
  /// weights, settings or inputs.
  bool continue_prediction = false;
  /// The number of runs that share the cases. In order of their names, the cases are dealt out to
  /// the runs in turn. If `output` is one OME-Zarr store or TIFF, they share its blocks instead.
  int parts = 1;
  /// Which of the `parts` runs this is, counted from 0.
  int part = 0;
  /// How many cases may be read ahead of each device.
  int readers = 1;
  /// How many cases may be written behind each device.
  int writers = 1;
  /// The most memory that the whole process may hold, in bytes. With 0, available_resources() gives
  /// the limit. Fewer cases overlap if that keeps within it. A case that cannot fit runs in
  /// blocks, or else fails before the network runs.
  int64_t memory_limit = 0;
  /// The cases, named one by one in place of `input`. They keep their order.
  std::vector<ListedCase> cases;
  /// Whether to run DICOM series of another modality than the model's channels are named after.
  bool any_modality = false;
  /// Whether to replace files that were edited, that have no record, or that are another scan's.
  /// Otherwise such files rule the run out. A resumed run keeps edited and unrecorded masks in
  /// either case.
  bool overwrite = false;
  /// Whether to write each mask as a DICOM SEG too. The scans must be DICOM.
  bool dicom_seg = false;
  /// Whether to write each mask as a DICOM RTSTRUCT too. The scans must be DICOM.
  bool dicom_rtstruct = false;
  /// A JSON file in dcmqi's layout, with the names, colours and codes for those two. It may be
  /// empty.
  std::filesystem::path dicom_metadata;
  /// One selector for each channel, which chooses a DICOM series by its number, UID, modality or
  /// description. With selectors, each study in `input` is a case.
  std::vector<std::string> series;
  /// Whether to resample further channels to the grid of the first although their files name no
  /// frame of reference. The caller then vouches that their coordinates agree.
  bool resample_channels = false;
  /// The ending of the masks in a folder of results, such as "nii.gz" or ".seg.nrrd". If this is
  /// empty, they get the model's.
  std::string format;
  /// The level of OME-Zarr scans that is segmented. Levels count from 0, the finest.
  int level = 0;
  /// Whether to write all probabilities as an OME-Zarr store of 16-bit values.
  bool probability_store = false;
  /// With a size above 0, every case runs in blocks of at most so many voxels a side. Otherwise
  /// only a case that does not fit into memory does, in the largest blocks that fit.
  int block_size = 0;

  /// Throws OptionError if an option is out of range or contradicts another.
  void check() const;
};

#pragma GCC visibility pop
}  // namespace tileseg
