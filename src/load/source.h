// The bytes of one input file, which can be read more than once.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bergy/runtime.h"
#include "bergy/storage.h"

namespace bergy::load {

class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Appends the next bytes, about `size` of them. False at the end.
  virtual bool read(std::string& out, size_t size) = 0;
  // How much of the stored file lies behind, from 0 to 1.
  virtual double progress() const = 0;
};

class Source {
 public:
  // Standard input ("-"), pipes and remote files are copied to a temporary file.
  Source(std::string path, std::shared_ptr<Runtime> runtime, Storage* storage = nullptr);

  // For messages.
  const std::string& name() const { return name_; }
  int64_t stored_size() const { return size_; }

  // The content from its start, after any gzip, zstd or bzip2.
  std::unique_ptr<ByteStream> stream() const;
  // The same for random access.
  std::shared_ptr<InputFile> file();

 private:
  std::shared_ptr<InputFile> stored() const;

  std::string name_;
  std::shared_ptr<Runtime> runtime_;
  // Other files are opened only while they are read, since there may be thousands.
  std::shared_ptr<InputFile> copy_;
  int64_t size_ = 0;
};

}  // namespace bergy::load
