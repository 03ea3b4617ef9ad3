#include "format/puffin.h"

#include "base/bytes.h"
#include "format/schema_json.h"

namespace bergy {

constexpr std::string_view kPuffinMagic = "PFA1";

PuffinWriter::PuffinWriter() : bytes_(kPuffinMagic) {}

int64_t PuffinWriter::add(const BlobMetadata& blob, std::string_view bytes) {
  const int64_t offset = size();
  bytes_ += bytes;
  blobs_.emplace_back(Json::Object{{"type", blob.type},
                                   {"fields", json_array(blob.fields)},
                                   {"snapshot-id", blob.snapshot_id},
                                   {"sequence-number", blob.sequence_number},
                                   {"offset", offset},
                                   {"length", std::ssize(bytes)},
                                   {"properties", to_json(blob.properties)}});
  return offset;
}

PuffinWriter::Output PuffinWriter::finish() && {
  const Properties properties = {{"created-by", "bergy " + std::string(version())}};
  const std::string payload =
      Json(Json::Object{{"blobs", std::move(blobs_)}, {"properties", to_json(properties)}}).dump();
  const int64_t start = size();
  bytes_.append(kPuffinMagic).append(payload);
  append_le(bytes_, static_cast<int32_t>(payload.size()));
  append_le(bytes_, int32_t{0});  // flags: the payload is not compressed
  bytes_ += kPuffinMagic;
  const int64_t footer_size = size() - start;
  return {std::move(bytes_), footer_size};
}

}  // namespace bergy
