// Tasks on arrays in memory.
#include "tileseg/session.h"

#include <algorithm>

#include "arrays.h"
#include "parts.h"

namespace tileseg::python {
namespace {

std::vector<Device> choose_devices(const std::string& names) {
  return names.empty() ? std::vector{Device::best()} : Device::parse_list(names);
}

void create(Session* self, const std::vector<Device>& devices, const PredictorOptions& options,
            int64_t memory_limit, const fs::path& scratch_folder) {
  const nb::gil_scoped_release others_may_run;
  new (self) Session({.predictor = options,
                      .devices = devices,
                      .memory_limit = memory_limit,
                      .scratch_folder = scratch_folder});
}

nb::list load(Session& self, const Task& task) {
  return texts_of(unlocked([&] { return self.load(task).warnings(); }));
}

Postprocessing postprocessing_for(const Task& task, const fs::path& file, bool keep_largest) {
  return Postprocessing::for_model(task.first_member(), file, keep_largest);
}

nb::tuple run(Session& self, const Task& task, const InputArray<float, 4>& image,
              const Spacing& spacing, const std::optional<InputArray<uint16_t, 3>>& previous_stage,
              const Postprocessing& postprocessing, bool probabilities, nb::handle on_progress,
              nb::handle before_pass) {
  auto request = calling_back<ScanRequest>(on_progress, before_pass);
  if (previous_stage) request.previous_stage = borrow_labels(*previous_stage);
  request.postprocessing = postprocessing;
  request.probabilities = probabilities;
  const ScanResult result =
      unlocked([&] { return self.run(task, borrow_image(image, spacing), request); });
  return result_of(result.labels, result.probabilities, result.warnings);
}

/// `boxes` is a BoxSource, which must outlive the result.
VolumeSource source_over(nb::handle boxes, const Spacing& spacing) {
  const auto read = [boxes](const Box& box, std::span<float> values) {
    const nb::gil_scoped_acquire gil;
    const auto array = nb::cast<InputArray<float, 4>>(boxes.attr("read")(box.origin, box.shape));
    if (shape_of(array) != box.shape || array.size() != values.size())
      throw InputError("a slice of the image does not have the shape that was asked for");
    std::copy_n(array.data(), values.size(), values.begin());
  };
  return {.channels = nb::cast<int64_t>(boxes.attr("channels")),
          .shape = nb::cast<Shape>(boxes.attr("shape")),
          .spacing = spacing,
          .read = read,
          .chunk = nb::cast<Shape>(boxes.attr("chunk")),
          .buffer_bytes_per_value = nb::cast<int64_t>(boxes.attr("bytes_per_value"))};
}

/// `boxes` is a BoxSink, which must outlive the result.
VolumeSink sink_over(nb::handle boxes) {
  VolumeSink sink{.chunk = nb::cast<Shape>(boxes.attr("chunk"))};
  sink.write_labels = [boxes](const Box& block, const LabelMap& labels) {
    const nb::gil_scoped_acquire gil;
    boxes.attr("write_labels")(block.origin, to_array<uint16_t>(labels.voxels, block.shape));
  };
  if (!nb::cast<bool>(boxes.attr("wants_probabilities"))) return sink;
  sink.write_probabilities = [boxes](const Box& block, int64_t index, const Buffer<float>& values) {
    const nb::gil_scoped_acquire gil;
    boxes.attr("write_probabilities")(block.origin, index, to_array<float>(values, block.shape));
  };
  return sink;
}

nb::list run_blocks(Session& self, const Task& task, nb::handle image, const Spacing& spacing,
                    nb::handle results, int block_size, nb::handle on_progress,
                    nb::handle before_pass) {
  const VolumeSource source = source_over(image, spacing);
  const VolumeSink sink = sink_over(results);
  auto request = calling_back<BlockRequest>(on_progress, before_pass);
  request.block_size = block_size;
  return texts_of(unlocked([&] { return self.run_blocks(task, source, sink, request).warnings; }));
}

}  // namespace

void add_session(nb::module_& module) {
  const nb::class_<Device> device(module, "Device");
  module.def("choose_devices", choose_devices, Unlocked());
  const nb::class_<Postprocessing> postprocessing(module, "Postprocessing");
  module.def("postprocessing_for", postprocessing_for, Unlocked());
  nb::class_<Session>(module, "Session")
      .def("__init__", create)
      .def("load", load)
      .def("run_blocks", run_blocks, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("run", run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg());
}

}  // namespace tileseg::python
