// Apache DataSketches' theta sketch, which estimates how many distinct values it has been shown.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bergy {

class ThetaSketch {
 public:
  // Empty values are ignored, as in DataSketches.
  void add(std::string_view bytes);
  void merge(const ThetaSketch& other);

  int64_t estimate();
  // The compact, ordered form of serial version 3, with the default seed.
  std::string serialize();

 private:
  void insert(uint64_t hash);
  void trim();

  uint64_t theta_ = INT64_MAX;    // hashes at or above it are not kept
  std::vector<uint64_t> hashes_;  // ascending and distinct up to `sorted_`
  size_t sorted_ = 0;
};

}  // namespace bergy
