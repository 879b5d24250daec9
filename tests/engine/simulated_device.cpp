#include "engine/simulated_device.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <ATen/record_function.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <cstdlib>
#include <cstring>
#include <span>

#include "engine/simulated_stream.h"

namespace tileseg {
namespace {

constexpr auto kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
size_t largest_allocation = SIZE_MAX;

/// As with LibTorch's allocator on a GPU, work that is already queued may still use the memory.
void free_in_turn(void* memory) {
  SimulatedStream::get().enqueue([memory] { std::free(memory); });
}

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= largest_allocation, "the simulated device is full");
    void* memory = std::malloc(std::max<size_t>(bytes, 1));
    std::memset(memory, 0xff, bytes);  // NaN, as fp16 and as fp32
    return {memory, memory, free_in_turn, simulated_device()};
  }
  void copy_data(void* target, const void* source, size_t count) const override {
    default_copy_data(target, source, count);
  }
} allocator;

at::Tensor empty(at::IntArrayRef size, std::optional<at::ScalarType> type,
                 std::optional<at::Layout>, std::optional<at::Device>, std::optional<bool>,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, &allocator, kKeys, type.value_or(at::kFloat), format);
}

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride,
                         std::optional<at::ScalarType> type, std::optional<at::Layout>,
                         std::optional<at::Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(size, stride, &allocator, kKeys,
                                           type.value_or(at::kFloat));
}

at::Tensor copy_from(const at::Tensor& source, const at::Tensor& target, bool non_blocking) {
  SimulatedStream& stream = SimulatedStream::get();
  stream.enqueue([from = host_alias(source), to = host_alias(target)] { to.copy_(from); });
  if (!non_blocking && source.device() != target.device()) stream.wait();
  return target;
}

/// The argument that an operator writes and returns, if that is all that it returns.
std::optional<size_t> written_argument(const c10::FunctionSchema& schema) {
  if (schema.returns().size() != 1) return {};
  for (size_t i = 0; i < schema.arguments().size(); ++i) {
    const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
    if (alias != nullptr && alias->isWrite()) return i;
  }
  return {};
}

/// Runs an operator's CPU kernel on the device's memory.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const at::DisableRecordFunctionGuard unseen;
  std::vector<std::pair<at::Tensor, at::Tensor>> aliases;
  const auto alias = [&](const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0, op.schema().name(), " mixes two devices");
    return aliases.emplace_back(host_alias(tensor), tensor).first;
  };
  const std::span<c10::IValue> arguments = std::span(*stack).last(op.schema().arguments().size());
  const std::optional<size_t> written = written_argument(op.schema());
  const c10::IValue target = written ? arguments[*written] : c10::IValue();
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor()) {
      argument = alias(argument.toTensor());
    } else if (argument.isTensorList()) {
      std::vector<at::Tensor> tensors = argument.toTensorVector();
      std::ranges::transform(tensors, tensors.begin(), alias);
      argument = tensors;
    }
  }
  SimulatedStream& stream = SimulatedStream::get();
  if (written) {
    stream.enqueue([op, later = torch::jit::Stack(arguments.begin(), arguments.end())]() mutable {
      op.callBoxed(&later);
    });
    stack->resize(stack->size() - arguments.size());
    stack->push_back(target);
    return;
  }
  if (op.schema().name() == "aten::_local_scalar_dense") stream.wait();
  stream.catch_up();
  op.callBoxed(stack);
  for (c10::IValue& result : std::span(*stack).last(op.schema().returns().size())) {
    if (!result.isTensor() || !result.toTensor().defined()) continue;
    const auto known = std::ranges::find_if(
        aliases, [&](const auto& pair) { return pair.first.is_same(result.toTensor()); });
    result = known != aliases.end()
                 ? known->second
                 : result.toTensor().to(simulated_device(), result.toTensor().scalar_type(),
                                        /*non_blocking=*/true);
  }
}

C10_REGISTER_GUARD_IMPL(PrivateUse1, c10::impl::NoOpDeviceGuardImpl<kType>);

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_copy_from", copy_from);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  // These would otherwise be broken down into operators that no CPU kernel stands behind.
  for (const char* name : {"abs", "_convolution", "cat", "index_select"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
  }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}

}  // namespace

c10::Device simulated_device() { return {kType, 0}; }

at::Tensor host_alias(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(),
                       at::TensorOptions(tensor.scalar_type()));
}

SimulatedAllocationLimit::SimulatedAllocationLimit(size_t bytes) { largest_allocation = bytes; }
SimulatedAllocationLimit::~SimulatedAllocationLimit() { largest_allocation = SIZE_MAX; }

}  // namespace tileseg
