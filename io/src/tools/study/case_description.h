// Brings the picture and the table of one finished mask up to date.
#pragma once

#include "tools/study/findings.h"
#include "tools/study/pairing.h"

namespace tileseg {

/// What the cases of one call share.
struct DescribeContext {
  const DescribeOptions& options;
  const MaskFolder& folder;
  Dataset dataset;  ///< Its predicted_structures() have the values that the masks hold.
  /// It tells apart the files that were made with other names for the labels than the folder's own.
  std::string settings;
  std::vector<OutputFile> outputs;
  OutputGuard guard;
};

/// Writes the files that are missing or outdated, or else marks the result as skipped. Throws if
/// the case fails.
Findings describe_case(const DescribeContext& context, const StudyCase& study_case,
                       CaseResult& result);

}  // namespace tileseg
