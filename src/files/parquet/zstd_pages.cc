#include "files/parquet/zstd_pages.h"

#include <algorithm>

#include "base/compression.h"

namespace bergy {
namespace {

constexpr int kPagesBetweenTrials = 32;
// A page that shrinks so much more or less than the trial's has other data, for which the choice may be wrong.
constexpr double kRatioDrift = 1.05;

double ratio_of(std::string_view stored, std::string_view page) {
  return static_cast<double>(stored.size()) / static_cast<double>(std::max<size_t>(page.size(), 1));
}

}  // namespace

std::string ZstdPages::compress(std::string_view page) {
  if (pages_until_trial_-- == 0) return choose_level(page);
  std::string stored = bergy::compress(Codec::Zstd, page, chosen_);
  const double drift = ratio_of(stored, page) / ratio_;
  const bool is_alike = drift < kRatioDrift && drift > 1 / kRatioDrift;
  return chosen_ == wanted_ || is_alike ? stored : choose_level(page);
}

std::string ZstdPages::choose_level(std::string_view page) {
  std::string stored = bergy::compress(Codec::Zstd, page, chosen_ = wanted_);
  for (int level = 1; level < std::min(chosen_, 3); ++level) {
    std::string quicker = bergy::compress(Codec::Zstd, page, level);
    if (quicker.size() > stored.size()) continue;
    stored = std::move(quicker);
    chosen_ = level;
  }
  pages_until_trial_ = kPagesBetweenTrials;
  ratio_ = ratio_of(stored, page);
  return stored;
}

}  // namespace bergy
