// The bytes of one input file, which can be read more than once.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/temporary_file.h"

namespace bergy::load {

class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Appends the next bytes, about `size` of them. False at the end.
  virtual bool read(std::string& out, size_t size) = 0;
  // How much of the stored file lies behind, from 0 to 1.
  virtual double progress() const = 0;
};

// One temporary file for the copies of all the sources, which may be more than a process can have open.
using Copies = std::shared_ptr<TemporaryFile>;

class Source {
 public:
  // Standard input ("-"), pipes and remote files are copied. `copies` starts as null, and outlives the source.
  Source(std::string path, std::shared_ptr<Runtime> runtime, Storage& storage, Copies& copies);

  const std::string& path() const { return path_; }
  // For messages.
  const std::string& name() const { return name_; }
  int64_t stored_size() const { return size_; }

  // The content from its start, after any gzip, zstd or bzip2.
  std::unique_ptr<ByteStream> stream() const;
  // The same for random access.
  std::shared_ptr<InputFile> file();
  // A hash of the stored bytes.
  uint64_t digest();

 private:
  std::shared_ptr<InputFile> stored() const;

  std::string path_, name_;
  std::shared_ptr<Runtime> runtime_;
  Copies& copies_;
  // Other files are opened only while they are read, since there may be thousands.
  std::shared_ptr<InputFile> copy_;
  int64_t size_ = 0;
  std::optional<uint64_t> digest_;
};

}  // namespace bergy::load
