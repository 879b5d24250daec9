#include "formats/itk_session.h"

namespace tileseg {
namespace {

std::mutex itk_mutex;

}  // namespace

ItkSession::ItkSession() : lock_(itk_mutex) {}

}  // namespace tileseg
