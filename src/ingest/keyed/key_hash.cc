#include "ingest/keyed/key_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "base/transformed.h"
#include "columnar/arrow.h"
#include "format/types.h"

namespace bergy::stream {
namespace {

std::vector<Field> columns_of_key(const std::vector<Field>& fields, const std::vector<int>& key_ids) {
  if (key_ids.empty()) return fields;
  std::vector<Field> columns;
  for (Field field : fields) {
    if (std::ranges::count(key_ids, field.id) == 0) {
      if (field.type.kind != Kind::Struct) continue;
      field.type.fields = columns_of_key(field.type.fields, key_ids);
      if (field.type.fields.empty()) continue;
    }
    columns.push_back(std::move(field));
  }
  return columns;
}

}  // namespace

KeyHasher::KeyHasher(const std::vector<Field>& fields, const std::vector<int>& key_ids, Random& random)
    : columns_(columns_of_key(fields, key_ids)), ids_(key_ids.empty() ? transformed(fields, &Field::id) : key_ids) {
  std::ranges::generate(secret_, [&] { return random.next(); });
}

bool KeyHasher::serves(const std::vector<Field>& fields, const std::vector<int>& key_ids) const {
  return columns_of_key(fields, key_ids) == columns_;
}

std::vector<KeyHash> KeyHasher::hashes(std::span<const Field> fields, const Batch& rows) const {
  const auto parts =
      transformed(ids_, [&](int id) { return std::pair(&find_field(fields, id)->type, column_of(fields, rows, id)); });
  std::vector<KeyHash> hashes(rows->num_rows());
  std::string key;
  for (int64_t row = 0; row < rows->num_rows(); ++row, key.clear()) {
    for (const auto& [type, values] : parts) append_key(key, *type, *values, row);
    const XXH128_hash_t hash = XXH3_128bits_withSecret(key.data(), key.size(), secret_.data(), sizeof(secret_));
    hashes[row] = {hash.high64, hash.low64};
  }
  return hashes;
}

}  // namespace bergy::stream
