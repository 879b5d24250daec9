#include "files/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <fstream>
#include <memory>
#include <sstream>
#include <vector>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

std::string digest_of_stream(std::istream& stream, size_t chunk_bytes) {
  const auto require = [](bool done) {
    if (!done) throw Error("OpenSSL cannot compute a SHA-256");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(state && EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) == 1);
  std::vector<char> chunk(chunk_bytes);
  while (stream.read(chunk.data(), std::ssize(chunk)).gcount() > 0)
    require(EVP_DigestUpdate(state.get(), chunk.data(), stream.gcount()) == 1);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  require(EVP_DigestFinal_ex(state.get(), digest.data(), nullptr) == 1);
  std::string text;
  boost::algorithm::hex_lower(digest, std::back_inserter(text));
  return text;
}

}  // namespace

std::string digest_of_text(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return digest_of_stream(stream, 1024);
}

std::string digest_of_file(const std::filesystem::path& file) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(file, absent)) return {};  // A pipe would block.
  std::ifstream stream(file, std::ios::binary);
  const std::string digest = digest_of_stream(stream, size_t{64} * 1024);
  return stream.eof() && !stream.bad() ? digest : std::string();
}

}  // namespace tileseg
