#include "files/csv_text.h"

#include <boost/tokenizer.hpp>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <utility>

#include "files/text.h"

namespace tileseg {
namespace {

/// Whether a spreadsheet takes the text for a date, as it does OCT4, or for true or false.
bool spells_a_value(const std::string& text) {
  const std::string word = lower_case(trimmed(text));
  const size_t first = word.find_first_not_of("0123456789 -/");
  const size_t last = word.find_last_not_of("0123456789 -/");
  if (first == std::string::npos) return false;
  const std::string letters = word.substr(first, last + 1 - first);
  if (letters == word) return word == "true" || word == "false";
  constexpr std::string_view kMonths =
      " january february march april may june july august september october november december";
  return letters.size() >= 3 && kMonths.find(' ' + letters) != std::string_view::npos;
}

}  // namespace

std::string quoted_cell(const std::string& text) {
  std::ostringstream cell;
  cell << std::quoted(text, '"', /*escape=*/'"');
  return std::move(cell).str();
}

std::string text_cell(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string::npos &&
                       std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
  const bool number = text.find_first_of("0123456789") != std::string::npos &&
                      text.find_first_not_of("0123456789eE +-.,:/%$()") == std::string::npos;
  return quoted_cell(formula || number || spells_a_value(text) ? "'" + text : text);
}

std::string number_cell(double value, int digits) {
  if (std::isnan(value)) return {};
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr};
}

std::string with_mark_for_excel(const std::string& table) {
  const bool ascii = std::ranges::all_of(table, [](unsigned char c) { return c < 0x80; });
  return (ascii ? "" : "\xEF\xBB\xBF") + table;
}

std::vector<std::vector<std::string>> split_cells(const std::string& text, char separator) {
  using Separator = boost::escaped_list_separator<char>;
  const boost::tokenizer<Separator> cells(text, Separator("", std::string{separator, '\n'}, "\""));
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> row;
  for (auto cell = cells.begin(); cell != cells.end(); ++cell) {
    row.push_back(*cell);
    // The tokenizer gives one more empty cell after the last line feed, which is no row.
    const bool is_beyond_text = cell.base() == text.end() && std::next(cell) == cells.end();
    if (*std::prev(cell.base()) == '\n' && !is_beyond_text) rows.push_back(std::exchange(row, {}));
  }
  return rows;
}

}  // namespace tileseg
