// A static page on which people look through a cohort's masks, with the most doubtful first.
#pragma once

#include <string_view>

#include "tools/study/findings.h"

namespace tileseg {

/// The text of review_page.html, which is compiled in.
extern const std::string_view kReviewPageTemplate;

/// Returns the page. It loads nothing but the previews, by their relative paths.
std::string review_page(const Cohort& cohort);

}  // namespace tileseg
