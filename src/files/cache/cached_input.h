// Files whose decoded columns a session may keep. A query gives its table a caching_storage(), and the Parquet reader
// asks each file from that for its columns.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "bergy/storage.h"
#include "files/cache/column_cache.h"
#include "files/flat_column.h"

namespace bergy {

// The file is really opened each time, which shows that it is still there and may be read. A chunk is served only if
// the file's version is the one that it was decoded from. The version is made of its size, its footer and, on a local
// disk, its inode and the time of its last change. For one thread, unlike other input files.
class CachedInput final : public InputFile {
 public:
  CachedInput(Storage& storage, std::string path, std::shared_ptr<ColumnCache> cache, std::string table_id);

  int64_t size() const override { return file_->size(); }
  void read(int64_t offset, std::span<char> out) const override { file_->read(offset, out); }
  bool is_remote() const override { return file_->is_remote(); }

  // Must come before the two below.
  void set_footer_size(int64_t bytes) { footer_size_ = bytes; }

  struct Chunk {
    std::string name;  // within the file, and with the form that it is decoded to
    int field_id;
    int64_t rows;
  };
  bool has(const Chunk& chunk) { return find(chunk) != nullptr; }
  // The kept chunk, or else what `decode` gives. That is kept if an earlier statement has decoded it, or if the
  // statement will read it again. So what is read only once costs no memory.
  std::unique_ptr<FlatColumn> open(const Chunk& chunk, const std::function<std::unique_ptr<FlatColumn>()>& decode);

 private:
  std::string name_of(const Chunk& chunk) const { return chunk.name + ' ' + path_; }
  std::shared_ptr<const KeptChunk> find(const Chunk& chunk);
  const std::string& version();

  std::string path_, table_id_;
  std::shared_ptr<ColumnCache> cache_;
  std::string stamp_;  // taken before the file is opened, so it is never newer than the bytes
  std::unique_ptr<InputFile> file_;
  int64_t footer_size_ = 0;
  std::string version_;
};

// Its open() gives a CachedInput.
std::shared_ptr<Storage> caching_storage(std::shared_ptr<Storage> base, std::shared_ptr<ColumnCache> cache,
                                         std::string table_id);
// Applies `wrap` beneath the cache if the storage has one, since a wrapper above it would hide it.
std::shared_ptr<Storage> wrap_beneath_cache(
    const std::shared_ptr<Storage>& storage,
    const std::function<std::shared_ptr<Storage>(std::shared_ptr<Storage>)>& wrap);

}  // namespace bergy
