#include "cases/manifest.h"

#include <boost/locale/utf.hpp>
#include <fstream>
#include <set>

#include "cases/input_folder.h"
#include "cases/study_cases.h"
#include "files/csv_text.h"
#include "files/paths.h"
#include "files/text.h"
#include "formats/formats.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMostBytes = 64'000'000;
constexpr const char* kNotUtf8 = "it is not UTF-8 text; save it as \"CSV UTF-8\"";

// These headings are spelled as by heading_key(). Of each list, the earliest that is there counts.
constexpr auto kIdentifierHeadings = std::to_array<std::string_view>(
    {"case", "caseid", "identifier", "id", "subjectid", "patientid"});
/// These columns may hold a person's name, which must not become a file's name if another will do.
constexpr auto kPersonHeadings =
    std::to_array<std::string_view>({"casename", "subject", "patient", "name"});
/// These columns name the results only in place of one of kPersonHeadings.
constexpr auto kOtherIdentifierHeadings =
    std::to_array<std::string_view>({"participantid", "pseudonym", "scanid", "imageid", "seriesid",
                                     "studyid", "recordid", "accession", "accessionnumber", "mrn"});
constexpr auto kImageHeadings = std::to_array<std::string_view>(
    {"image", "images", "imagepath", "file", "filename", "path", "input", "scan"});
/// If a heading holds one of these words, the images in its column are no input.
constexpr auto kResultWords = std::to_array<std::string_view>(
    {"label", "mask", "seg", "truth", "output", "result", "prediction"});

struct Row {
  int64_t number = 1;  ///< Rows are counted from 1, as in a spreadsheet.
  std::vector<std::string> cells;

  std::string cell(size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

struct Columns {
  std::optional<size_t> name;
  std::vector<size_t> channels;
  std::vector<size_t> selectors;  ///< The columns that choose each channel's series, if any do.
};

/// "Case ID" gives "caseid".
std::string heading_key(const std::string& heading) {
  std::string key = lower_case(heading);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

std::optional<size_t> find_column(const Row& header, std::string_view key) {
  const auto found = std::ranges::find(header.cells, key, heading_key);
  return found == header.cells.end() ? std::nullopt
                                     : std::optional<size_t>(found - header.cells.begin());
}

std::optional<size_t> find_column(const Row& header, std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto column = find_column(header, key)) return column;
  }
  return std::nullopt;
}

std::optional<size_t> find_name_column(const Row& header) {
  if (const auto identifier = find_column(header, kIdentifierHeadings)) return identifier;
  const auto person = find_column(header, kPersonHeadings);
  const auto other = find_column(header, kOtherIdentifierHeadings);
  return person && other ? other : person;
}

/// Boost.Tokenizer accepts a stray quotation mark, as in 5", and would make one cell of the rows
/// that follow it.
void require_sound_quotes(const std::string& text) {
  bool quoted = false;
  char before = '\n';
  int64_t row = 1;
  const auto fail = [&](const std::string& why) {
    throw InputError("in row " + std::to_string(row) + ", a quotation mark " + why +
                     "; remove it, or quote the whole cell");
  };
  for (const char letter : text) {
    if (letter == '"' && !quoted &&
        std::string_view(",;\t\n\"").find(before) == std::string_view::npos)
      fail("stands within a cell that is not quoted");
    quoted = quoted != (letter == '"');
    if (letter != ' ') before = letter;
    if (letter == '\n' && !quoted) ++row;
  }
  if (quoted) fail("is not closed");
}

/// Returns the file's text with a line feed after every line, whatever its line endings were.
std::string read_text(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw InputError(std::generic_category().message(errno));
  if (is_file(file) && fs::file_size(file) > kMostBytes)
    throw InputError("it is larger than 64 MB, the limit for a manifest; split it");
  std::string text;
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    text += line + '\n';
  }
  std::ranges::replace(text, '\r', '\n');
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) throw InputError(kNotUtf8);
  require_sound_quotes(text);
  return text;
}

/// Leaves out empty rows and comments.
std::vector<Row> split_rows(const std::string& text, char separator) {
  std::vector<Row> rows;
  for (int64_t number = 1; const std::vector<std::string>& cells : split_cells(text, separator)) {
    Row row{number++, cells};
    std::ranges::transform(cells, row.cells.begin(), trimmed);
    const bool comment = row.cells[0].starts_with("# ");
    if (!std::ranges::all_of(row.cells, &std::string::empty) && !comment) rows.push_back(row);
  }
  return rows;
}

bool is_utf8(const std::string& text) {
  namespace utf = boost::locale::utf;
  for (auto at = text.begin(); at != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) return false;
  }
  return true;
}

/// "/", "." and "-" stand for a missing value, and must not lead to a search of those folders.
bool is_placeholder(const std::string& cell) {
  return cell.find_first_not_of("/\\.-") == std::string::npos;
}

bool may_hold_series(const fs::path& input) { return is_folder(input) || is_dicom_archive(input); }

class Manifest {
 public:
  Manifest(fs::path file, std::vector<std::string> channel_names,
           std::vector<std::string> selectors)
      : file_(std::move(file)),
        channel_names_(std::move(channel_names)),
        selectors_(std::move(selectors)) {
    std::ranges::transform(channel_names_, channel_names_.begin(), heading_key);
  }

  FoundInputs read() const {
    std::vector<Row> rows = split(read_text(file_));
    const Row header = take_header(rows);
    const Columns columns = choose_columns(header, rows);
    FoundInputs found{.notices = {naming_notice(header, columns)}};
    if (ignores_series_column(header, columns, rows)) {
      found.notices.emplace_back(
          "Its column 'series' is ignored; to choose each row's series, head it series_0");
    }
    found.cases.reserve(rows.size());
    for (const Row& row : rows) {
      found.cases.push_back(case_of(row, columns));
      for (const std::string& cell : row.cells) {
        if (is_file(path_of(cell))) found.named_files.push_back(path_of(cell));
      }
    }
    hold_shared_indexes(found);  // Naming a case after its study needs the index of its place.
    for (size_t i = 0; i < rows.size(); ++i) settle_name(found.cases[i], rows[i]);
    return found;
  }

 private:
  fs::path path_of(std::string cell) const {
    if (!is_present(file_.parent_path() / cell)) std::ranges::replace(cell, '\\', '/');
    return file_.parent_path() / cell;
  }

  std::string naming_notice(const Row& header, const Columns& columns) const {
    const std::string start = "The cases of " + file_.string() + " are named after ";
    if (!columns.name) return start + "their first files";
    return start + (header.cells.empty() ? "its first column"
                                         : "its column '" + header.cell(*columns.name) + "'");
  }

  bool names_image(const std::string& cell) const {
    if (is_placeholder(cell)) return false;
    if (parse_image_name(cell) || has_dicom_ending(cell)) return true;
    const fs::path path = path_of(cell);
    if (is_store(path) || is_dicom_archive(path) || is_series_path(path)) return true;
    return is_folder(path) ? holds_dicom(path) : is_file(path) && is_dicom_image(path);
  }

  bool names_image(const Row& row) const {
    return std::ranges::any_of(row.cells, [&](const std::string& c) { return names_image(c); });
  }

  /// A spreadsheet's separator depends on its language. The one that gives most existing paths
  /// wins, and then the one that gives most cells.
  std::vector<Row> split(const std::string& text) const {
    std::vector<Row> best;
    std::pair<int64_t, size_t> best_score{-1, 0};
    for (const char separator : {',', ';', '\t'}) {
      std::vector<Row> rows = split_rows(text, separator);
      std::pair<int64_t, size_t> score;
      for (const Row& row : rows) {
        score.first += std::ranges::count_if(row.cells, [&](const std::string& cell) {
          return !is_placeholder(cell) && is_input_present(path_of(cell));
        });
        score.second += row.cells.size();
      }
      if (score > best_score) std::tie(best_score, best) = std::pair(score, std::move(rows));
    }
    return best;
  }

  std::optional<size_t> channel_column(const Row& header, size_t channel) const {
    const std::string number = std::to_string(channel);
    for (const std::string& key : {"channel" + number, "image" + number,
                                   channel_suffix(channel).substr(1), channel_names_[channel]}) {
      if (const auto column = find_column(header, key); column && !key.empty()) return column;
    }
    return std::nullopt;
  }

  /// Removes the header and the titles above it. The result is empty if there is no header.
  Row take_header(std::vector<Row>& rows) const {
    const auto first = std::ranges::find_if(rows, [&](const Row& row) { return names_image(row); });
    if (first == rows.end()) {
      throw InputError("no cell names a DICOM folder, or a file that ends in one of " +
                       known_endings());
    }
    if (first == rows.begin()) return {};
    const auto header = std::find_if(rows.begin(), first, [&](const Row& row) {
      return find_name_column(row) || find_column(row, kImageHeadings) || channel_column(row, 0);
    });
    // The row above the first image may be a case with a mistyped path, which must not be lost.
    if (header == first) {
      throw InputError("row " + std::to_string(std::prev(first)->number) +
                       " names no image and has no known heading, such as 'case' or 'image'");
    }
    Row taken = *header;
    rows.erase(rows.begin(), header + 1);
    return taken;
  }

  /// Returns the columns that are headed as the model's channels, if every channel has one of its
  /// own.
  std::vector<size_t> headed_channels(const Row& header) const {
    std::vector<size_t> columns;
    for (size_t channel = 0; channel < channel_names_.size(); ++channel) {
      const auto column = channel_column(header, channel);
      if (!column || std::ranges::count(columns, *column) > 0) return {};
      columns.push_back(*column);
    }
    return columns;
  }

  /// Returns the columns that name images, from the left, without those of labels and results.
  std::vector<size_t> image_columns(const Row& header, const std::vector<Row>& rows) const {
    std::set<size_t> columns;
    for (const Row& row : rows) {
      for (size_t column = 0; column < row.cells.size(); ++column) {
        if (!columns.contains(column) && names_image(row.cells[column])) columns.insert(column);
      }
    }
    std::erase_if(columns, [&](size_t column) {
      const std::string key = heading_key(header.cell(column));
      return std::ranges::any_of(kResultWords,
                                 [&](auto word) { return key.find(word) != std::string::npos; });
    });
    // Zips may hold anything, so a column of them counts only where the scans are in no other.
    const auto holds_zips = [&](size_t column) {
      return std::ranges::none_of(rows, [&](const Row& row) {
        return !is_zip(row.cell(column)) && names_image(row.cell(column));
      });
    };
    if (columns.size() > channel_names_.size() && !std::ranges::all_of(columns, holds_zips))
      std::erase_if(columns, holds_zips);
    // A case may well be named as its DICOM folder is.
    for (const auto name : {find_name_column(header), find_column(header, kPersonHeadings)}) {
      if (name && columns.size() > 1) columns.erase(*name);
    }
    return {columns.begin(), columns.end()};
  }

  /// Columns are taken from the left if their headings only contain the channels' names, as
  /// "t2_path" does, or name only some channels. Such headings must not contradict that order.
  void require_headed_in_place(const Row& header, const std::vector<size_t>& columns) const {
    for (size_t channel = 0; channel < columns.size(); ++channel) {
      const std::string& name = channel_names_[channel];
      const auto holds_name = [&](size_t column) {
        return heading_key(header.cell(column)).find(name) != std::string::npos;
      };
      if (holds_name(columns[channel]) || channel_column(header, channel) == columns[channel])
        continue;
      std::optional<size_t> column = find_column(header, name);
      if (const auto other = std::ranges::find_if(columns, holds_name); other != columns.end())
        column = *other;
      if (!column) continue;
      throw InputError("'" + header.cell(*column) + "' seems to be the model's channel " +
                       std::to_string(channel) +
                       ", but its column is not in that place; head the columns channel_0, "
                       "channel_1 and so on");
    }
  }

  /// Refuses two columns of scans with one heading, because either might be meant.
  static void require_headed_once(const Row& header, const Columns& columns,
                                  const std::vector<size_t>& images) {
    for (const size_t column : columns.channels) {
      const std::string key = heading_key(header.cell(column));
      for (const size_t other : images) {
        if (std::ranges::count(columns.channels, other) == 0 &&
            heading_key(header.cell(other)) == key)
          throw InputError("two columns of scans are headed '" + header.cell(column) +
                           "'; rename or remove one");
      }
    }
  }

  /// Returns the columns series_0, series_1 and so on. A column headed "series" is not among them,
  /// because tables use that heading for notes of every kind.
  static std::vector<size_t> selector_columns(const Row& header) {
    std::vector<size_t> columns;
    while (const auto column = find_column(header, "series" + std::to_string(columns.size())))
      columns.push_back(*column);
    return columns;
  }

  /// Whether the user may expect a column headed "series" to choose within folders or archives.
  bool ignores_series_column(const Row& header, const Columns& columns,
                             const std::vector<Row>& rows) const {
    const auto column = find_column(header, "series");
    if (!column || !columns.selectors.empty() || std::ranges::count(columns.channels, *column) > 0)
      return false;
    return std::ranges::any_of(rows, [&](const Row& row) {
      const std::string cell = row.cell(columns.channels.front());
      return !is_placeholder(cell) && may_hold_series(path_of(cell));
    });
  }

  Columns choose_columns(const Row& header, const std::vector<Row>& rows) const {
    const size_t channels = channel_names_.size();
    std::vector<size_t> images = image_columns(header, rows);
    Columns columns{find_name_column(header), headed_channels(header), selector_columns(header)};
    // Columns with such headings hold the scans themselves if no others do.
    const auto is_selector = [&](size_t column) {
      return std::ranges::count(columns.selectors, column) > 0;
    };
    if (std::ranges::all_of(images, is_selector) ||
        std::ranges::any_of(columns.channels, is_selector))
      columns.selectors.clear();
    std::erase_if(images, is_selector);
    if (const auto image = find_column(header, kImageHeadings);
        image && channels == 1 && images.size() > 1 && columns.channels.empty()) {
      columns.channels = {*image};
    }
    if (columns.channels.empty()) columns.channels = images;
    if (columns.channels.empty() || columns.channels.size() > channels) {
      throw InputError("it has " + counted(images.size(), "column") +
                       " of scans, but the model takes " + counted(channels, "channel") +
                       "; head theirs channel_0, channel_1 and so on");
    }
    require_headed_in_place(header, columns.channels);
    require_headed_once(header, columns, images);
    if (header.cells.empty() && columns.channels.front() == 1) columns.name = 0;
    if (columns.name && std::ranges::count(columns.channels, *columns.name) > 0)
      columns.name.reset();
    return columns;
  }

  /// An empty cell leaves the choice to the batch's selectors. For an image file, the cells are
  /// only notes on where it came from.
  std::vector<std::string> selectors_of(const Row& row, const Columns& columns,
                                        const fs::path& first_input) const {
    if (!may_hold_series(first_input)) return selectors_;
    std::vector<std::string> selectors = selectors_;
    for (size_t channel = 0; channel < columns.selectors.size(); ++channel) {
      const std::string cell = row.cell(columns.selectors[channel]);
      if (is_placeholder(cell)) continue;
      selectors.resize(std::max(selectors.size(), columns.selectors.size()));
      selectors[channel] = cell;
    }
    return selectors;
  }

  std::string prefix_of(const Row& row) const {
    return file_.string() + ", row " + std::to_string(row.number) + ": ";
  }

  Case case_of(const Row& row, const Columns& columns) const {
    const std::string place = prefix_of(row);
    Case found{.name = columns.name ? row.cell(*columns.name) : ""};
    for (const size_t column : columns.channels) {
      const std::string cell = row.cell(column);
      found.inputs.push_back(is_placeholder(cell) ? file_ : path_of(cell));
      if (!found.problem.empty()) continue;
      if (is_placeholder(cell)) {
        found.problem = place + "column " + std::to_string(column + 1) + " names no scan";
      } else if (!is_input_present(found.inputs.back())) {
        found.problem =
            place + (is_utf8(cell) ? "there is no file or folder " + found.inputs.back().string()
                                   : kNotUtf8);
      }
    }
    if (!is_utf8(found.name)) found.problem = place + kNotUtf8;
    if (found.name.starts_with('\'')) {
      found.name.erase(0, 1);  // A spreadsheet marks text with it that is to stay as it is.
    } else if (const auto name = parse_image_name(found.name);
               name && found.name.find('/') == std::string::npos) {
      found.name = name->stem;
    }
    apply_selectors(found, selectors_of(row, columns, found.inputs.front()));
    return found;
  }

  /// Names a case whose row does not, and checks the name.
  void settle_name(Case& found, const Row& row) const {
    if (found.name.empty()) {
      found.name = found.inputs.front() == file_ ? "row " + std::to_string(row.number)
                                                 : case_name(found.inputs.front());
    }
    if (found.name.find_first_of("/\n") != std::string::npos)
      found.problem = prefix_of(row) + "a case's name cannot hold a slash or a line break";
  }

  fs::path file_;
  std::vector<std::string> channel_names_;  ///< The names are spelled as by heading_key().
  std::vector<std::string> selectors_;
};

}  // namespace

bool is_manifest(const fs::path& file) {
  const std::string ending = lower_case(file.extension());
  return (ending == ".csv" || ending == ".tsv") && !is_folder(file);
}

FoundInputs read_manifest(const fs::path& file, const std::vector<std::string>& channel_names,
                          const std::vector<std::string>& selectors) try {
  return Manifest(file, channel_names, selectors).read();
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
}

}  // namespace tileseg
