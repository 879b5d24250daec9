#include "tileseg/c_api.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "tileseg/batch.h"

struct tileseg_model {
  tileseg::ModelFolder folder;
};

struct tileseg_predictor {
  tileseg::ModelSet models;
  tileseg_options options;
  std::string reorient;  ///< A copy, since the options only point to it.
  std::vector<std::string> warnings;
};

namespace tileseg {
namespace {

class CasesFailed : public Error {
 public:
  using Error::Error;
};

thread_local std::string last_error;

tileseg_status failed(tileseg_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

template <class Work>
tileseg_status with_status(const Work& work) noexcept {
  try {
    work();
    last_error.clear();
    return TILESEG_OK;
  } catch (const OptionError& error) {
    return failed(TILESEG_OPTION_ERROR, error.what());
  } catch (const ModelError& error) {
    return failed(TILESEG_MODEL_ERROR, error.what());
  } catch (const InputError& error) {
    return failed(TILESEG_INPUT_ERROR, error.what());
  } catch (const OutputError& error) {
    return failed(TILESEG_OUTPUT_ERROR, error.what());
  } catch (const ComputeError& error) {
    return failed(TILESEG_COMPUTE_ERROR, error.what());
  } catch (const Cancelled& error) {
    return failed(TILESEG_CANCELLED, error.what());
  } catch (const CasesFailed& error) {
    return failed(TILESEG_CASES_FAILED, error.what());
  } catch (const std::bad_alloc&) {
    return failed(TILESEG_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(TILESEG_INTERNAL_ERROR, error.what());
  } catch (...) {
    return failed(TILESEG_INTERNAL_ERROR, "unknown error");
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw OptionError(std::string(name) + " cannot be NULL");
  return pointer;
}

template <class T>
Image image_as(const tileseg_image& scan) {
  return make_image(static_cast<const T*>(required(scan.voxels, "voxels")),
                    std::to_array(scan.shape), std::to_array(scan.spacing), scan.channels);
}

Image image_of(const tileseg_image& scan) {
  constexpr std::array kByType{image_as<float>,   image_as<double>,   image_as<uint8_t>,
                               image_as<int16_t>, image_as<uint16_t>, image_as<int32_t>};
  if (scan.type < 0 || scan.type >= std::ssize(kByType))
    throw OptionError("there is no voxel type " + std::to_string(scan.type));
  return kByType.at(scan.type)(scan);
}

Request request_of(const tileseg_options& options) {
  return {.on_progress =
              [&](int64_t done, int64_t tiles) {
                if (options.on_progress != nullptr)
                  options.on_progress(done, tiles, options.user_data);
              },
          .should_stop =
              [&] {
                return options.should_stop != nullptr &&
                       options.should_stop(options.user_data) != 0;
              }};
}

tileseg_status load_model(const char* path, const char* folds, const char* checkpoint,
                          bool trust_trainer, tileseg_model** model) {
  return with_status([&] {
    *required(model, "model") = nullptr;
    LoadOptions options{.trust_trainer = trust_trainer};
    if (checkpoint != nullptr) options.checkpoint = checkpoint;
    for (const auto fold : std::views::split(std::string_view(folds == nullptr ? "" : folds), ','))
      options.folds.emplace_back(fold.begin(), fold.end());
    *model = new tileseg_model{load_model_folder(required(path, "path"), options)};
  });
}

}  // namespace
}  // namespace tileseg

using namespace tileseg;

const char* tileseg_version() { return TILESEG_VERSION; }
const char* tileseg_last_error() { return last_error.c_str(); }

tileseg_status tileseg_set_thread_count(int threads) {
  return with_status([&] { set_thread_count(threads); });
}

tileseg_status tileseg_model_load(const char* path, const char* folds, const char* checkpoint,
                                  tileseg_model** model) {
  return load_model(path, folds, checkpoint, /*trust_trainer=*/false, model);
}

tileseg_status tileseg_model_load_trusted(const char* path, const char* folds,
                                          const char* checkpoint, tileseg_model** model) {
  return load_model(path, folds, checkpoint, /*trust_trainer=*/true, model);
}

void tileseg_model_free(tileseg_model* model) { delete model; }

int64_t tileseg_model_channels(const tileseg_model* model) {
  return model == nullptr ? 0 : std::ssize(model->folder.model.pipeline().channels);
}

int64_t tileseg_model_classes(const tileseg_model* model) {
  return model == nullptr ? 0 : model->folder.model.output_channels();
}

int tileseg_model_reorients(const tileseg_model* model) {
  return static_cast<int>(model != nullptr &&
                          (model->folder.reader == ImageReader::kSimpleItkWithReorient ||
                           model->folder.reader == ImageReader::kNibabelWithReorient));
}

tileseg_status tileseg_predictor_create(const tileseg_model* model, const tileseg_options* options,
                                        tileseg_predictor** predictor) {
  return with_status([&] {
    *required(predictor, "predictor") = nullptr;
    tileseg_options chosen = TILESEG_DEFAULT_OPTIONS;
    if (options != nullptr) {
      if (options->size != sizeof chosen && options->size != offsetof(tileseg_options, reorient)) {
        throw OptionError(
            "the options must start from TILESEG_DEFAULT_OPTIONS, of this or an earlier version");
      }
      std::memcpy(&chosen, options, options->size);
    }
    ModelSet models(
        required(model, "model")->folder,
        {.device = chosen.device == nullptr ? Device::best() : Device::parse(chosen.device),
         .memory_policy = chosen.sums_on_host != 0 ? MemoryPolicy::kHost : MemoryPolicy::kAuto,
         .step_size = chosen.step_size,
         .mirror = chosen.mirror != 0,
         .precision = chosen.fp32 != 0 ? Precision::kFp32 : Precision::kAuto});
    std::vector<std::string> warnings = models.warnings();
    *predictor = new tileseg_predictor{std::move(models), chosen,
                                       chosen.reorient == nullptr ? "" : chosen.reorient,
                                       std::move(warnings)};
  });
}

void tileseg_predictor_free(tileseg_predictor* predictor) { delete predictor; }

const char* tileseg_predictor_warning(const tileseg_predictor* predictor, size_t index) {
  if (predictor == nullptr || index >= predictor->warnings.size()) return nullptr;
  return predictor->warnings[index].c_str();
}

tileseg_status tileseg_predict(tileseg_predictor* predictor, const tileseg_image* scan,
                               const uint16_t* previous_stage, uint16_t* labels,
                               float* probabilities) {
  return with_status([&] {
    Predictor& runner = required(predictor, "predictor")->models.predictor(0, 0);
    required(labels, "labels");
    const Image image = image_of(*required(scan, "scan"));
    LabelMap earlier{image.shape};
    if (previous_stage != nullptr) {
      earlier.voxels = Buffer<uint16_t>(
          std::span(const_cast<uint16_t*>(previous_stage), voxel_count(image.shape)));
    }
    Request request = request_of(predictor->options);
    request.labels_target = std::span(labels, voxel_count(image.shape));
    if (probabilities != nullptr) {
      request.probabilities = true;
      request.probabilities_target =
          std::span(probabilities, runner.model().output_channels() * voxel_count(image.shape));
    }
    predictor->warnings = predictor->models.warnings();
    const Prediction result = runner.predict(
        runner.prepare(image, previous_stage == nullptr ? nullptr : &earlier), request);
    std::ranges::copy(result.report.warnings(), std::back_inserter(predictor->warnings));
  });
}

tileseg_status tileseg_predict_files(tileseg_predictor* predictor, const char* input,
                                     const char* output) {
  return with_status([&] {
    const Request request = request_of(required(predictor, "predictor")->options);
    predictor->warnings = predictor->models.warnings();
    const std::vector<CaseResult> results =
        predict_batch(predictor->models,
                      {.input = required(input, "input"),
                       .output = required(output, "output"),
                       .reorient = predictor->reorient,
                       .any_modality = predictor->options.any_modality != 0,
                       .overwrite = predictor->options.overwrite != 0},
                      {.on_progress = [&](const std::string&, int64_t done,
                                          int64_t tiles) { request.on_progress(done, tiles); },
                       .should_stop = request.should_stop});
    std::string errors;
    for (const CaseResult& result : results) {
      std::ranges::copy(result.warnings, std::back_inserter(predictor->warnings));
      if (!result.error.empty()) errors += (errors.empty() ? "" : "\n") + result.error;
    }
    if (std::ranges::count(results, CaseResult::Status::kStopped, &CaseResult::status) > 0)
      throw Cancelled();
    if (!errors.empty()) throw CasesFailed(errors);
  });
}
