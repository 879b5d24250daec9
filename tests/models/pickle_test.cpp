#include "pickle.h"

#include <random>

#include "support/archives.h"
#include "support/checks.h"

namespace tileseg {
namespace {

using namespace std::string_literals;
using Kind = PickleValue::Kind;

TEST(Pickle, ReadsProtocol4Containers) {
  // {"a": [-2, 70000], "b": 2 ** 40}
  const Pickle pickle(
      "\x80\x04}\x94(\x8c\x01"
      "a\x94](J\xfe\xff\xff\xffJp\x11\x01\x00"
      "e\x8c\x01"
      "b\x8a\x06\0\0\0\0\0\x01u."s);
  EXPECT_EQ(pickle.root().find("a")->items[0]->integer, -2);
  EXPECT_EQ(pickle.root().find("a")->items[1]->integer, 70000);
  EXPECT_EQ(pickle.root().find("b")->integer, int64_t{1} << 40U);
  EXPECT_EQ(pickle.root().find("c"), nullptr);
}

TEST(Pickle, KeepsFloatsAndTheStateOfACall) {
  // dtype("f8").__setstate__((3, -1.5))
  const Pickle pickle(
      "\x80\x02"
      "cnumpy\ndtype\nU\x02"
      "f8\x85RK\x03G\xbf\xf8\0\0\0\0\0\0\x86"
      "b."s);
  EXPECT_EQ(pickle.root().text, "numpy.dtype");
  ASSERT_NE(pickle.root().state, nullptr);
  EXPECT_EQ(pickle.root().state->items.at(1)->kind, Kind::kReal);
  EXPECT_EQ(pickle.root().state->items.at(1)->real, -1.5);
}

TEST(Pickle, RecordsACallWithoutMakingIt) {
  const TemporaryFolder folder;
  const std::string command = "touch " + (folder / "ran").string();
  const Pickle pickle(
      "\x80\x02"
      "cos\nsystem\nU"s +
      static_cast<char>(command.size()) + command + "\x85R.");
  EXPECT_EQ(pickle.root().kind, Kind::kCall);
  EXPECT_EQ(pickle.root().text, "os.system");
  EXPECT_FALSE(fs::exists(folder / "ran"));
}

TEST(Pickle, SurvivesCyclesAndDeepNesting) {
  const Pickle cycle("]q\0h\0a."s);
  EXPECT_EQ(cycle.root().items[0], &cycle.root());
  EXPECT_EQ(Pickle("N" + std::string(200'000, '\x85') + ".").root().kind, Kind::kSequence);
}

TEST(Pickle, RefusesMalformedStreams) {
  for (const std::string& bytes : {""s, "."s, "K"s, "h\x05."s, "Nt."s, "N(\x85."s, "}(Nu."s,
                                   "X\xff\xff\xff\x7f."s, "\x01."s, "cos"s}) {
    EXPECT_THROW(Pickle{bytes}, ModelError) << bytes;
  }
}

TEST(Pickle, ADamagedCheckpointIsReadOrRefused) {
  const std::string sound = read_archive(fixture("nibabel") / "model/fold_0/checkpoint_final.pth")
                                .at("checkpoint_final/data.pkl");
  std::mt19937 dice(0);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = sound;
    for (int i = 0; i < 3; ++i) bytes[dice() % bytes.size()] = static_cast<char>(dice());
    try {
      const Pickle pickle(bytes);
    } catch (const ModelError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace tileseg
