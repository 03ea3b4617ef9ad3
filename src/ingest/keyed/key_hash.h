// A key as 128 bits, which stand for it in the index.
#pragma once

#include <array>
#include <vector>

#include "bergy/runtime.h"
#include "columnar/batch.h"

namespace bergy::stream {

struct KeyHash {
  uint64_t high, low;

  auto operator<=>(const KeyHash&) const = default;
};

// Null equals null and NaN equals NaN; the two zeros differ. The hashes depend on a secret that is only in this
// object, so nobody can choose keys that collide, or tell from a hash which key it stands for.
class KeyHasher {
 public:
  // Without `key_ids`, every column is part of the key.
  KeyHasher(const std::vector<Field>& fields, const std::vector<int>& key_ids, Random& random);

  // What must be read of a row to hash it.
  const std::vector<Field>& columns() const { return columns_; }
  // Whether a hasher of these would take the same values.
  bool serves(const std::vector<Field>& fields, const std::vector<int>& key_ids) const;

  // `fields` describe the first columns of `rows`. Safe to call from several threads.
  std::vector<KeyHash> hashes(std::span<const Field> fields, const Batch& rows) const;

 private:
  std::vector<Field> columns_;
  std::vector<int> ids_;
  std::array<uint64_t, 24> secret_{};
};

}  // namespace bergy::stream
