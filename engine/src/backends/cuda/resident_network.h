// Every fold of a model on the device: its weights, one arena, and a recorded pass for each fold.
#pragma once

#include "backends/cuda/queue.h"
#include "backends/cuda/schedule.h"
#include "tileseg/model.h"

namespace tileseg::cuda {

class ResidentNetwork {
 public:
  /// `queue` must outlive it.
  ResidentNetwork(const Model& model, Schedule schedule, Queue& queue);

  /// Where the samples go before a pass.
  const Output& input() const { return input_; }
  /// Runs everything but the head.
  void run(size_t fold) const { folds_[fold].replay(); }
  /// The fold's head on the result of run(); the caller says which samples go where.
  const Head& head(size_t fold) const { return folds_[fold].head; }

 private:
  class Binder;
  using Operation = std::variant<Kernel, Convolution>;

  struct Fold {
    std::vector<at::Tensor> parameters;  ///< Those that kernels point to.
    std::vector<Operation> operations;
    Head head;
    std::function<void()> replay;
  };

  Schedule schedule_;
  at::Tensor arena_;
  Output input_;
  std::vector<Fold> folds_;
};

}  // namespace tileseg::cuda
