#include "tools/study/review_page.h"

#include <cmath>
#include <iomanip>
#include <sstream>

#include "files/json_file.h"
#include "tools/study/doubts.h"

namespace tileseg {
namespace {

using Json = nlohmann::ordered_json;

/// A name's bytes are encoded one by one, since they need not be UTF-8.
std::string address_of(const std::filesystem::path& relative) {
  std::ostringstream address;
  address << std::hex << std::setfill('0');
  for (const unsigned char byte : relative.string()) {
    if (byte < 0x80 && (std::isalnum(byte) != 0 || byte == '/' || byte == '.' || byte == '_')) {
      address << byte;
    } else {
      address << '%' << std::setw(2) << int{byte};
    }
  }
  return address.str();
}

Json case_json(const Cohort& cohort, const Findings& each, const std::vector<Doubt>& doubts) {
  Json json{{"name", each.name},
            {"preview", address_of(each.preview)},
            {"warnings", each.notes.warnings.size()},
            {"disagreement", nullptr},
            {"reasons", Json::array()},
            {"sizes", Json::array()},
            {"cut", Json::array()}};
  if (const auto& uncertainty = each.notes.uncertainty; uncertainty && uncertainty->disagreement)
    json["disagreement"] = *uncertainty->disagreement;
  double points = 0;
  for (const Doubt& doubt : doubts) {
    points += doubt.points;
    json["reasons"].push_back(doubt.reason);
  }
  json["doubt"] = points;
  Json& sizes = json["sizes"];
  for (const Cohort::Entry& structure : cohort.structures) {
    const auto row = each.rows.find(structure.key);
    if (row != each.rows.end() && row->second.is_cut) json["cut"].push_back(sizes.size());
    sizes.push_back(each.number(structure.key, cohort.size_column));  // NaN is written as null.
  }
  return json;
}

std::string unit_of(const std::string& column) {
  if (column == "volume_ml") return "ml";
  if (column == "area_mm2") return "mm²";
  return column == "voxels" ? column : "spacing units";
}

}  // namespace

std::string review_page(const Cohort& cohort) {
  Json data{{"unit", unit_of(cohort.size_column)},
            {"structures", Json::array()},
            {"cases", Json::array()}};
  for (const Cohort::Entry& structure : cohort.structures)
    data["structures"].push_back(structure.name);
  const std::vector<std::vector<Doubt>> doubts = find_doubts(cohort);
  for (size_t index = 0; index < cohort.cases.size(); ++index)
    data["cases"].push_back(case_json(cohort, cohort.cases[index], doubts[index]));

  constexpr std::string_view kPlace = "COHORT_AS_JSON";
  const size_t place = kReviewPageTemplate.find(kPlace);
  std::string page(kReviewPageTemplate.substr(0, place));
  // Without a bare "<", no name can end the element that holds the data.
  for (const char letter : text_of(data, -1, /*ascii=*/true))
    page += letter == '<' ? "\\u003c" : std::string(1, letter);
  return page.append(kReviewPageTemplate.substr(place + kPlace.size()));
}

}  // namespace tileseg
