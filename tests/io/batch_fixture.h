// A batch in a temporary folder.
#pragma once

#include "support/checks.h"
#include "support/files.h"
#include "tileseg/batch.h"

namespace tileseg {

class Batch : public testing::Test {
 protected:
  void use_fixture(const std::string& name) { fixture_ = fixture(name); }

  static ModelSet::Member member(const fs::path& of_fixture) {
    return {load_model_folder(of_fixture / "model")};
  }

  void add_inputs(const std::vector<std::string>& names) const {
    const fs::path scan = fixture_ / "in" / *names_in(fixture_ / "in").begin();
    for (const std::string& name : names) folder_.copy(scan, fs::path("in") / name);
  }

  /// "name" for a case that was written, else "name skipped" or "name failed".
  std::vector<std::string> run() {
    ModelSet models(members_.empty() ? std::vector{member(fixture_)} : members_, {}, devices_);
    results_ = predict_batch(models, options_, callbacks_);
    std::vector<std::string> outcomes;
    outcomes.reserve(results_.size());
    for (const CaseResult& result : results_) {
      outcomes.push_back(result.name + std::array{"", " skipped", " failed", " stopped",
                                                  " partial"}[static_cast<size_t>(result.status)]);
    }
    return outcomes;
  }

  fs::path fixture_ = fixture("nearest");
  TemporaryFolder folder_;
  BatchOptions options_{.input = folder_ / "in", .output = folder_ / "out"};
  std::vector<ModelSet::Member> members_;  ///< If empty, the fixture's model.
  std::vector<Device> devices_;
  BatchCallbacks callbacks_;
  std::vector<CaseResult> results_;
};

}  // namespace tileseg
