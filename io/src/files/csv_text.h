// The cells of CSV files. Users' text, such as the names of cases and labels, stays text in them.
#pragma once

#include <string>
#include <vector>

namespace tileseg {

/// Puts the text between quotation marks, and doubles those within it.
std::string quoted_cell(const std::string& text);

/// Quotes the text too, and puts an apostrophe before it if a spreadsheet would take it for a
/// formula, a number or a date.
std::string text_cell(const std::string& text);

/// Gives so many significant digits in any locale, and nothing for NaN. fp32 holds seven.
std::string number_cell(double value, int digits = 7);

/// Excel needs a byte order mark to read UTF-8, and some scripts trip over one. So a table gets it
/// unless it is plain ASCII.
std::string with_mark_for_excel(const std::string& table);

/// Splits text whose every line ends in a line feed. Quotation marks are dropped, even doubled
/// ones.
std::vector<std::vector<std::string>> split_cells(const std::string& text, char separator = ',');

}  // namespace tileseg
