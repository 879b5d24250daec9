// tileseg._native, which only the package itself uses. _native.pyi describes it.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "tensors.h"
#include "tileseg/tileseg.h"

namespace tileseg::python {
namespace {

namespace fs = std::filesystem;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

/// Names and messages hold file names, which need not be UTF-8.
nb::str text_of(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

nb::list texts_of(const std::vector<std::string>& all) {
  nb::list texts;
  for (const std::string& each : all) texts.append(text_of(each));
  return texts;
}

template <class Work>
auto unlocked(const Work& work) {
  const nb::gil_scoped_release others_may_run;
  return work();
}

/// What a callback or a signal's handler raises passes through the engine to the caller.
Request request_of(nb::handle on_progress) {
  return {.on_progress =
              [on_progress](int64_t done, int64_t tiles) {
                if (on_progress.is_none()) return;
                const nb::gil_scoped_acquire gil;
                on_progress(done, tiles);
              },
          .should_stop =
              [] {
                const nb::gil_scoped_acquire gil;
                if (PyErr_CheckSignals() != 0) throw nb::python_error();
                return false;
              }};
}

template <class Failure>
nb::handle add_error(nb::module_& module, const char* name, nb::handle base) {
  const nb::handle type =
      PyErr_NewException(("tileseg." + std::string(name)).c_str(), base.ptr(), nullptr);
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* raised) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Failure& failure) {
          PyErr_SetObject(static_cast<PyObject*>(raised), text_of(failure.what()).ptr());
        }
      },
      type.ptr());
  return type;
}

void add_errors(nb::module_& module) {
  const nb::handle error = add_error<Error>(module, "Error", PyExc_RuntimeError);
  add_error<OptionError>(module, "OptionError", error);
  add_error<ModelError>(module, "ModelError", error);
  add_error<InputError>(module, "InputError", error);
  add_error<OutputError>(module, "OutputError", error);
  add_error<ComputeError>(module, "ComputeError", error);
}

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

void add_model(nb::module_& module) {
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
      .def("read",
           [](Folder self, const std::vector<fs::path>& files, const fs::path& reorient) {
             const Scan scan = unlocked([&] { return read_scan_for(self, files, reorient); });
             const Image& image = scan.image;
             return nb::make_tuple(to_array<float>(image.voxels, image.shape, image.channels),
                                   image.spacing, texts_of(scan.warnings));
           })
      .def("read_mask", [](Folder self, const fs::path& file) {
        const Image image = unlocked([&] { return read_scan({file}, self.reader, 1).image; });
        return to_array<float>(image.voxels, image.shape);
      });
  module.def(
      "load_model",
      [](const fs::path& path, const std::vector<std::string>& folds, const std::string& checkpoint,
         const std::vector<fs::path>& networks, bool trust_trainer) {
        return load_model_folder(path, {folds, checkpoint, networks, trust_trainer});
      },
      Unlocked());
  module.def(
      "assemble_model",
      [](const std::string& plans, const std::string& dataset, const std::string& configuration,
         const std::vector<int>& axes, const std::string& trainer,
         const std::vector<nb::object>& forwards, const std::string& device) {
        std::vector<std::shared_ptr<const Module>> modules;
        modules.reserve(forwards.size());
        for (const nb::object& forward : forwards)
          modules.push_back(borrow_callable(forward, Device::parse(device)));
        return assemble_model({plans, dataset, configuration, axes, trainer}, modules);
      });
}

void add_options(nb::module_& module) {
  nb::enum_<Backend>(module, "Backend")
      .value("auto", Backend::kAuto)
      .value("tuned", Backend::kTuned)
      .value("aten", Backend::kAten);
  nb::enum_<Precision>(module, "Precision")
      .value("auto", Precision::kAuto)
      .value("fp16", Precision::kFp16)
      .value("fp32", Precision::kFp32);
  nb::enum_<MemoryPolicy>(module, "MemoryPolicy")
      .value("auto", MemoryPolicy::kAuto)
      .value("device", MemoryPolicy::kDevice)
      .value("host", MemoryPolicy::kHost);
  nb::class_<BatchOptions>(module, "BatchOptions")
      .def(nb::init<>())
      .def_rw("input", &BatchOptions::input)
      .def_rw("output", &BatchOptions::output)
      .def_rw("previous_stage", &BatchOptions::previous_stage)
      .def_rw("reorient", &BatchOptions::reorient)
      .def_rw("any_modality", &BatchOptions::any_modality)
      .def_rw("overwrite", &BatchOptions::overwrite)
      .def_rw("save_probabilities", &BatchOptions::save_probabilities)
      .def_rw("save_uncertainty", &BatchOptions::save_uncertainty)
      .def_rw("preview", &BatchOptions::preview)
      .def_rw("statistics", &BatchOptions::statistics)
      .def_rw("postprocessing", &BatchOptions::postprocessing)
      .def_rw("report", &BatchOptions::report)
      .def_rw("continue_prediction", &BatchOptions::continue_prediction)
      .def_rw("parts", &BatchOptions::parts)
      .def_rw("part", &BatchOptions::part)
      .def("add_case", [](BatchOptions& self, const std::vector<fs::path>& inputs,
                          const fs::path& output) { self.cases.emplace_back(inputs, output); });
}

void add_prepared_scan(nb::module_& module) {
  nb::class_<PreparedScan>(module, "PreparedScan")
      .def_prop_ro(
          "crop",
          [](const PreparedScan& self) { return std::pair(self.crop().origin, self.crop().shape); })
      .def("network_input", [](const PreparedScan& self) {
        const Image image = unlocked([&] { return self.network_input(); });
        return to_array<float>(image.voxels, image.shape, image.channels);
      });
}

PreparedScan prepare(const ModelSet& self, const InputArray<float, 4>& image,
                     const Spacing& spacing,
                     const std::optional<InputArray<uint16_t, 3>>& previous_stage) {
  const LabelMap earlier = previous_stage ? borrow_labels(*previous_stage) : LabelMap();
  return self.predictor(0, 0).prepare(borrow_image(image, spacing),
                                      previous_stage ? &earlier : nullptr);
}

PreparedScan adopt(const ModelSet& self, const InputArray<float, 4>& input, const Shape& scan_shape,
                   const Spacing& spacing, const Shape& crop_origin, const Shape& crop_shape) {
  Image image = borrow_image(input, spacing);
  image.voxels = Buffer<float>(std::span(image.voxels.data(), image.voxels.size()),
                               std::make_shared<InputArray<float, 4>>(input));
  return PreparedScan::from_network_input(self.first_member().model, image, scan_shape, spacing,
                                          {crop_origin, crop_shape});
}

nb::tuple predict(ModelSet& self, const PreparedScan& scan, bool probabilities,
                  nb::handle on_progress) {
  Request request = request_of(on_progress);
  request.probabilities = probabilities;
  const Prediction result = unlocked([&] { return self.predictor(0, 0).predict(scan, request); });
  const Shape& shape = result.labels.shape;
  std::optional<OutputArray> classes;
  if (probabilities)
    classes =
        to_array<float>(result.probabilities, shape, self.first_member().model.output_channels());
  return nb::make_tuple(to_array<int16_t>(result.labels.voxels, shape), classes,
                        texts_of(result.report.warnings()));
}

nb::tuple logits(ModelSet& self, const InputArray<float, 4>& input, nb::handle on_progress) {
  RunReport report;
  const Buffer<float> values = unlocked([&] {
    return logits_of(self.predictor(0, 0), borrow_image(input, {}), request_of(on_progress),
                     report);
  });
  return nb::make_tuple(
      to_array<float>(values, shape_of(input), self.first_member().model.output_channels()),
      texts_of(report.warnings()));
}

/// The callbacks must not raise.
nb::list predict_files(ModelSet& self, const BatchOptions& options, nb::handle on_progress,
                       nb::handle should_stop) {
  const BatchCallbacks callbacks{.on_progress =
                                     [&](const std::string& name, int64_t done, int64_t tiles) {
                                       const nb::gil_scoped_acquire gil;
                                       on_progress(text_of(name), done, tiles);
                                     },
                                 .should_stop =
                                     [&] {
                                       const nb::gil_scoped_acquire gil;
                                       return nb::cast<bool>(should_stop());
                                     }};
  nb::list results;
  for (const CaseResult& each : unlocked([&] { return predict_batch(self, options, callbacks); })) {
    results.append(nb::make_tuple(text_of(each.name), each.output, static_cast<int>(each.status),
                                  text_of(each.error), texts_of(each.warnings)));
  }
  return results;
}

void add_predictor(nb::module_& module) {
  const auto create = [](ModelSet* self, const ModelFolder& model, const std::string& device,
                         Backend backend, Precision precision, MemoryPolicy policy,
                         double step_size, bool mirror, bool gaussian) {
    const nb::gil_scoped_release others_may_run;
    new (self) ModelSet(model, {.device = device.empty() ? Device::best() : Device::parse(device),
                                .backend = backend,
                                .memory_policy = policy,
                                .step_size = step_size,
                                .mirror = mirror,
                                .precision = precision,
                                .gaussian = gaussian});
  };
  nb::class_<ModelSet>(module, "Predictor")
      .def("__init__", create)
      .def_prop_ro("warnings", [](const ModelSet& self) { return texts_of(self.warnings()); })
      .def_prop_ro(
          "device",
          [](const ModelSet& self) { return to_string(self.predictor(0, 0).options().device); })
      .def_prop_ro("backend",
                   [](const ModelSet& self) { return self.predictor(0, 0).backend_name(); })
      .def("prepare", prepare, nb::arg(), nb::arg(), nb::arg().none(), Unlocked())
      .def("adopt", adopt)
      .def("predict", predict, nb::arg(), nb::arg(), nb::arg().none())
      .def("logits", logits, nb::arg(), nb::arg().none())
      .def("predict_files", predict_files);
}

void write_files(const fs::path& mask, const InputArray<uint16_t, 3>& labels,
                 const nb::bytes& geometry,
                 const std::optional<InputArray<float, 4>>& probabilities,
                 const nb::bytes& properties) {
  const CaseProperties parsed = parse_case_properties({geometry.c_str(), geometry.size()});
  const std::string_view pickle(properties.c_str(), properties.size());
  const nb::gil_scoped_release others_may_run;
  write_result(mask, borrow_labels(labels), *geometry_from_properties(parsed, shape_of(labels)),
               probabilities ? std::span(probabilities->data(), probabilities->size())
                             : std::span<const float>(),
               pickle);
}

}  // namespace
}  // namespace tileseg::python

NB_MODULE(_native, module) {
  using namespace tileseg::python;
  nb::set_leak_warnings(false);  // a program may end while a daemon thread holds a predictor
  add_errors(module);
  add_model(module);
  add_options(module);
  add_prepared_scan(module);
  add_predictor(module);
  module.def("write_result", write_files, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg());
}
