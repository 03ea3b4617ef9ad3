// One record of a topic, and what can be told of it before it is parsed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bergy/error.h"

namespace bergy::kafka {

struct Record {
  int32_t partition = 0;
  int32_t epoch = -1;  // of the leader that wrote it
  int64_t offset = 0;
  std::optional<std::string_view> key, value;  // a tombstone has no value
};

// Why the record at an index cannot be used.
struct Failure {
  size_t index = 0;
  std::string cause;
};

// Whether the error is about a record's content.
inline bool is_bad_record(const Error& error) {
  return error.kind == ErrorKind::InvalidInput || error.kind == ErrorKind::Corrupt;
}

// Throws InvalidInput if the bytes start as those of a binary format do.
inline void refuse_binary(std::string_view bytes) {
  if (bytes.size() >= 5 && bytes[0] == '\0') {
    throw Error(ErrorKind::InvalidInput,
                "it starts with a zero byte, as a schema registry frames Avro, Protobuf and JSON Schema, and bergy "
                "reads only plain JSON");
  }
  if (bytes.starts_with("Obj\1") || bytes.starts_with("\xC3\1"))
    throw Error(ErrorKind::InvalidInput, "it is Avro, and bergy reads only plain JSON");
}

inline Error tombstone_without_key() {
  return {ErrorKind::InvalidInput, "it is a tombstone, which deletes a row, and that needs --key"};
}

}  // namespace bergy::kafka
