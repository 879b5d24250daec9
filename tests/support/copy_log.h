// Counts the copies that results go through.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <ranges>

namespace tileseg {

/// Records what LibTorch really copies on this thread. Transfers and clones all end in copy_.
class CopyLog {
 public:
  CopyLog()
      : handle_(at::addThreadLocalCallback(at::RecordFunctionCallback(record).needsInputs(true))) {
    copies.clear();
  }
  CopyLog(const CopyLog&) = delete;
  CopyLog& operator=(const CopyLog&) = delete;
  ~CopyLog() {
    at::removeCallback(handle_);
    copies.clear();
  }

  /// The tensors that the one at `data` was copied from, whole: the latest first.
  static std::vector<at::Tensor> sources_of(const void* data, int64_t count) {
    std::vector<at::Tensor> sources;
    for (const Copy& copy : std::views::reverse(copies)) {
      if (copy.target.const_data_ptr() != data || copy.target.numel() != count) continue;
      sources.push_back(copy.source);
      data = copy.source.const_data_ptr();
    }
    return sources;
  }

  static std::vector<at::Tensor> sources_of(const at::Tensor& result) {
    return sources_of(result.const_data_ptr(), result.numel());
  }

  /// Whether these values came by one copy straight from a tensor of the run.
  template <class Values>
  static bool copied_once(const Values& values) {
    const std::vector<at::Tensor> sources = sources_of(values.data(), std::ssize(values));
    return sources.size() == 1 && sources[0].is_inference();
  }

  static int64_t transfers_to_host(int64_t count) {
    return std::ranges::count_if(copies, [&](const Copy& copy) {
      return copy.target.is_cpu() && !copy.source.is_cpu() && copy.target.numel() == count;
    });
  }

 private:
  // Holding both tensors keeps their addresses from being used again.
  struct Copy {
    at::Tensor target;
    at::Tensor source;
  };

  static std::unique_ptr<at::ObserverContext> record(const at::RecordFunction& call) {
    if (std::string_view(call.name()) == "aten::copy_") {
      copies.push_back({call.inputs()[0].toTensor(), call.inputs()[1].toTensor()});
    }
    return nullptr;
  }

  static inline std::vector<Copy> copies;
  at::CallbackHandle handle_;
};

}  // namespace tileseg
