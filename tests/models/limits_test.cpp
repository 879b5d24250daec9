// Each limit in docs/models.md.
#include <cstring>

#include "json_field.h"
#include "pickle.h"
#include "support/archives.h"
#include "support/checks.h"
#include "tileseg/model_folder.h"

namespace tileseg {
namespace {

using namespace std::string_literals;

std::string repeated(const std::string& text, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i) result += text;
  return result;
}

std::string json_refusal(const std::string& text) {
  return message_of<ModelError>([&] { Field::parse(text, "file"); });
}

std::string pickle_refusal(const std::string& bytes) {
  return message_of<ModelError>([&] { Pickle{bytes}; });
}

/// Rewrites the unpacked size in both headers of each entry whose name ends like this.
void announce_size(const fs::path& file, const std::string& ending, uint32_t size) {
  struct Header {
    std::string signature;
    size_t size_at, name_length_at, name_at;
  };
  std::string bytes = read_file(file);
  for (const Header& header : {Header{"PK\3\4", 22, 26, 30}, Header{"PK\1\2", 24, 28, 46}}) {
    for (size_t at = bytes.find(header.signature); at != std::string::npos;
         at = bytes.find(header.signature, at + 1)) {
      const auto length = static_cast<uint8_t>(bytes[at + header.name_length_at]);
      if (!bytes.substr(at + header.name_at, length).ends_with(ending)) continue;
      std::memcpy(&bytes[at + header.size_at], &size, sizeof size);
    }
  }
  write_file(file, bytes);
}

TEST(Limits, OfJson) {
  EXPECT_TRUE(Field::parse(std::string(100, '[') + std::string(100, ']'), "file").is_list());
  EXPECT_THAT(json_refusal(std::string(101, '[') + std::string(101, ']')), HasSubstr("100 deep"));
  EXPECT_THAT(json_refusal(repeated("{\"a\":", 100'000)), HasSubstr("100 deep"));
  EXPECT_THAT(json_refusal("[" + repeated("0,", 4'000'000) + "0]"), HasSubstr("4 million"));
  const TemporaryFolder folder;
  write_file(folder / "plans.json", "{}");
  fs::resize_file(folder / "plans.json", (64U << 20U) + 1);
  EXPECT_THAT(message_of<ModelError>([&] { read_json_text(folder / "plans.json"); }),
              HasSubstr("64 MiB"));
}

TEST(Limits, JsonMayHaveAKeyForEachOfManyCases) {
  std::string text = "{";
  for (int i = 200'000; i > 0; --i) text += "\"case" + std::to_string(i) + "\": 1, ";
  const Field root = Field::parse(text + "\"case200000\": 2}", "file");
  EXPECT_EQ(root.keys().size(), 200'000);
  // As in Python, a repeated key keeps its first place and its last value.
  EXPECT_EQ(root.keys().front(), "case200000");
  EXPECT_EQ(root["case200000"].number(), 2);
}

TEST(Limits, OfPickles) {
  EXPECT_EQ(Pickle("N" + std::string(1000, '\x85') + ".").root().nesting, 1000);
  for (const std::string& bytes :
       {"N" + std::string(1001, '\x85'), std::string(1002, ']') + std::string(1001, 'a'),
        std::string(1001, '('), repeated("N)R", 1002) + std::string(1001, 'b')}) {
    EXPECT_THAT(pickle_refusal(bytes + "."), HasSubstr("1000 deep"));
  }
  EXPECT_THAT(pickle_refusal(repeated(std::string(1000, 'N'), 10'001)), HasSubstr("10 million"));
  EXPECT_THAT(pickle_refusal(repeated(std::string(1000, '2'), 40'001)), HasSubstr("40 million"));
  EXPECT_THAT(pickle_refusal(repeated("ca\nb\n", 100'001) + "."), HasSubstr("100,000"));
  EXPECT_THAT(pickle_refusal("Nr\xff\xff\xff\xff."), HasSubstr("past its own length"));
}

class LimitedModel : public testing::Test {
 protected:
  static std::string refusal(const fs::path& path) {
    return message_of<ModelError>([&] { load_model_folder(path); });
  }

  fs::path zip_announcing(const std::string& ending, uint32_t size) const {
    Archive entries;
    for (const char* name : {"plans.json", "dataset.json", "fold_0/checkpoint_final.pth"}) {
      entries[name] = read_file(model_ / name);
    }
    write_archive(folder_ / "model.zip", entries, ZIP_CM_DEFLATE);
    announce_size(folder_ / "model.zip", ending, size);
    return folder_ / "model.zip";
  }

  TemporaryFolder folder_;
  fs::path model_ = folder_.copy(fixture("nearest") / "model", "model");
  fs::path checkpoint_ = model_ / "fold_0/checkpoint_final.pth";
  Archive entries_ = read_archive(checkpoint_);
};

TEST_F(LimitedModel, OfUnpackedSizes) {
  EXPECT_THAT(refusal(zip_announcing("plans.json", 65U << 20U)), HasSubstr("64 MiB"));
  EXPECT_THAT(refusal(zip_announcing(".pth", 1000)), HasSubstr("damaged"));
  write_archive(checkpoint_, entries_, ZIP_CM_DEFLATE);
  announce_size(checkpoint_, "data.pkl", 257U << 20U);
  EXPECT_THAT(refusal(model_), HasSubstr("256 MiB"));
  for (const char* name : {"data/0", "data/1", "data/2"})
    announce_size(checkpoint_, name, 3U << 30U);
  EXPECT_THAT(refusal(model_), HasSubstr("8 GiB"));
}

TEST_F(LimitedModel, OfTensorsAndNames) {
  std::string& pickle = entries_.at("checkpoint_final/data.pkl");
  pickle = replaced(pickle, pickled("nnUNetTrainer"), pickled(std::string(1001, 'x')));
  write_archive(checkpoint_, entries_);
  EXPECT_THAT(refusal(model_), HasSubstr("1000 bytes"));
  pickle = '}' + pickled("network_weights") + "}(" + std::string(200'002, 'N') + "us.";
  write_archive(checkpoint_, entries_);
  EXPECT_THAT(refusal(model_), HasSubstr("100,000 tensors"));
}

TEST_F(LimitedModel, OfInheritance) {
  std::string chain = R"("inherits_from": "0"})";
  for (int i = 0; i < 100; ++i) {
    chain +=
        ", \"" + std::to_string(i) + R"(": {"inherits_from": ")" + std::to_string(i + 1) + "\"}";
  }
  write_file(model_ / "plans.json",
             replaced(read_file(model_ / "plans.json"), R"("inherits_from": "base")",
                      chain + R"(, "100": {"inherits_from": "base")"));
  EXPECT_THAT(refusal(model_), HasSubstr("100 deep"));
}

}  // namespace
}  // namespace tileseg
