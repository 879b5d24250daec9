// Models and tasks from folders, and the reading of scans for them.
#include <algorithm>

#include "arrays.h"
#include "parts.h"
#include "tileseg/batch.h"
#include "tileseg/model_input.h"
#include "tileseg/task.h"

namespace tileseg::python {
namespace {

ModelFolder variant(ModelFolder folder, const std::vector<int>& mirror_axes, bool one_fold) {
  Pipeline pipeline = folder.model.pipeline();
  pipeline.mirror_axes = mirror_axes;
  auto weights = folder.model.folds();
  if (one_fold) {
    weights.resize(1);
    folder.folds.resize(1);
  }
  folder.model = Model(pipeline, folder.model.network(), std::move(weights));
  return folder;
}

int64_t highest_label(const ModelFolder& folder) {
  const std::vector<uint16_t>& regions = folder.model.pipeline().region_labels;
  return regions.empty() ? folder.model.output_channels() - 1 : std::ranges::max(regions);
}

std::vector<std::vector<fs::path>> cases_in(const ModelFolder& model, const fs::path& folder) {
  std::vector<std::vector<fs::path>> cases;
  for (const ListedCase& each : list_cases(model, folder)) cases.push_back(each.inputs);
  return cases;
}

nb::tuple read(const ModelFolder& model, const std::vector<fs::path>& files,
               const fs::path& reorient) {
  const Scan scan = unlocked([&] { return read_scan_for(model, files, reorient); });
  const Image& image = scan.image;
  return nb::make_tuple(to_array<float>(image.voxels, image.shape, image.channels), image.spacing,
                        texts_of(scan.warnings));
}

OutputArray read_mask(const ModelFolder& model, const fs::path& file) {
  const Image image = unlocked([&] { return read_scan({file}, model.reader, 1).image; });
  return to_array<float>(image.voxels, image.shape);
}

}  // namespace

void add_models(nb::module_& module) {
  using Folder = const ModelFolder&;
  nb::class_<ModelFolder>(module, "Model")
      .def_ro("path", &ModelFolder::path)
      .def_ro("folds", &ModelFolder::folds)
      .def_ro("configuration", &ModelFolder::configuration)
      .def_ro("trainer", &ModelFolder::trainer)
      .def_ro("file_ending", &ModelFolder::file_ending)
      .def_ro("plans_json", &ModelFolder::plans_json)
      .def_ro("dataset_json", &ModelFolder::dataset_json)
      .def_prop_ro("channels", [](Folder self) { return self.model.pipeline().channels.size(); })
      .def_prop_ro("classes", [](Folder self) { return self.model.output_channels(); })
      .def_prop_ro("transpose", [](Folder self) { return self.model.pipeline().transpose; })
      .def_prop_ro("slicewise", [](Folder self) { return self.model.pipeline().slicewise; })
      .def_prop_ro("mirror_axes", [](Folder self) { return self.model.pipeline().mirror_axes; })
      .def_prop_ro("highest_label", highest_label)
      .def("variant", variant)
      .def("cases_in", cases_in, Unlocked())
      .def("read", read)
      .def("read_mask", read_mask);
  module.def("load_model", load_model_folder, Unlocked());

  nb::class_<Task>(module, "Task")
      .def_prop_ro("first_member", &Task::first_member, nb::rv_policy::copy);
  module.def(
      "load_task",
      [](const std::vector<fs::path>& models, const LoadOptions& load,
         const fs::path& previous_model, bool has_previous_labels, bool postprocess) {
        return load_task(models, {load, previous_model, has_previous_labels, postprocess});
      },
      Unlocked());
}

}  // namespace tileseg::python
