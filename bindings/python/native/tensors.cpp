#include "tensors.h"

#include <ATen/DLConvertor.h>
#include <ATen/ops/from_blob.h>

#include "tileseg/tensor.h"

namespace tileseg::python {
namespace {

// Whoever takes a tensor out of a capsule renames that.
constexpr const char* kFull = "dltensor";
constexpr const char* kEmptied = "used_dltensor";

nb::object to_capsule(const at::Tensor& tensor) {
  return nb::steal(PyCapsule_New(at::toDLPack(tensor), kFull, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kFull) == 0) return;
    auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kFull));
    managed->deleter(managed);
  }));
}

at::Tensor from_capsule(const nb::object& capsule) {
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kFull));
  if (managed == nullptr) throw nb::python_error();
  at::Tensor tensor = at::fromDLPack(managed);
  PyCapsule_SetName(capsule.ptr(), kEmptied);
  return tensor;
}

}  // namespace

std::shared_ptr<const Module> borrow_callable(nb::object forward, const Device& device) {
  const std::shared_ptr<nb::object> shared(new nb::object(std::move(forward)),
                                           [](nb::object* done) {
                                             const nb::gil_scoped_acquire gil;
                                             delete done;
                                           });
  const auto call = [shared](const at::Tensor& tile) {
    const nb::gil_scoped_acquire gil;
    try {
      return from_capsule((*shared)(to_capsule(tile)));
    } catch (const nb::python_error& error) {
      // The engine falls back to the host on LibTorch's own type of this error.
      const bool out_of_memory =
          error.matches(nb::module_::import_("torch").attr("OutOfMemoryError"));
      TORCH_CHECK_WITH(OutOfMemoryError, !out_of_memory, nb::str(error.value()).c_str());
      throw;
    }
  };
  return borrow_network(call, at::Device(to_string(device)));
}

Buffer<float> logits_of(Predictor& predictor, const Image& preprocessed, const Request& request,
                        RunReport& report) {
  const auto [depth, height, width] = preprocessed.shape;
  const at::Tensor input = at::from_blob(const_cast<float*>(preprocessed.voxels.data()),
                                         {preprocessed.channels, depth, height, width});
  return to_image(predict_logits(predictor, input, request, &report), {}).voxels;
}

}  // namespace tileseg::python
