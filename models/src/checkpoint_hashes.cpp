#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "model_files.h"
#include "tileseg/model_folder.h"

namespace tileseg {
namespace {

std::string sha256_of(const ModelFiles& files, const std::filesystem::path& file) {
  const auto require = [&](bool done) {
    if (!done) throw ModelError(file.string() + ": OpenSSL cannot compute its SHA-256");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(state && EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) == 1);
  files.read_in_chunks(file, [&](std::string_view chunk) {
    require(EVP_DigestUpdate(state.get(), chunk.data(), chunk.size()) == 1);
  });
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  require(EVP_DigestFinal_ex(state.get(), digest.data(), nullptr) == 1);

  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned byte : digest) text += {kDigits[byte / 16], kDigits[byte % 16]};
  return text;
}

}  // namespace

std::vector<CheckpointHash> hash_checkpoints(const ModelFolder& model) {
  if (model.path.empty()) return {};  // it was assembled in memory
  const ModelFiles files(model.path);
  std::vector<CheckpointHash> hashes;
  for (const std::string& fold : model.folds) {
    const std::filesystem::path file = model.path / ("fold_" + fold) / model.checkpoint;
    hashes.push_back({fold, file, sha256_of(files, file)});
  }
  for (size_t i = 0; i < model.networks.size(); ++i) {
    hashes.push_back({model.folds.at(i), model.networks[i], sha256_of(files, model.networks[i])});
  }
  return hashes;
}

}  // namespace tileseg
