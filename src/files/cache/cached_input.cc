#include "files/cache/cached_input.h"

#include <arrow/array/concatenate.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "files/cache/packed.h"
#include "storage/adapters.h"
#include "storage/paths.h"

namespace bergy {

struct KeptChunk {
  std::string version;  // of the file
  int64_t longest_entry = 0;
  std::vector<PackedArray> pieces;
};

namespace {

// Any write to a local file changes this, even one that sets its time of modification back.
std::string stamp_on_disk(const std::string& path) {
  struct stat status{};
  if (!is_local(path) || stat(std::string(split_uri(path).path).c_str(), &status) != 0) return "";
  return fmt::format("{} {}.{} ", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

class KeptColumn final : public FlatColumn {
 public:
  explicit KeptColumn(std::shared_ptr<const KeptChunk> chunk) : chunk_(std::move(chunk)) {}

  ArrayPtr read(int64_t rows) override {
    arrow::ArrayVector parts;
    do {
      const PackedArray& piece = chunk_->pieces.at(piece_);
      const int64_t count = std::min(rows, piece.length() - offset_);
      parts.push_back(piece.unpack(offset_, count));
      rows -= count;
      offset_ = (offset_ + count) % piece.length();
      if (offset_ == 0) ++piece_;
    } while (rows > 0);
    return parts.size() == 1 ? parts[0] : check(arrow::Concatenate(parts));
  }

  int64_t longest_entry() override { return chunk_->longest_entry; }

 private:
  std::shared_ptr<const KeptChunk> chunk_;
  size_t piece_ = 0;
  int64_t offset_ = 0;
};

// Passes on what a decoder gives. Only a chunk that is read to its end counts, so a LIMIT leaves nothing behind.
class WatchedColumn final : public FlatColumn {
 public:
  WatchedColumn(std::unique_ptr<FlatColumn> decoder, std::shared_ptr<ColumnCache> cache, std::string name, int64_t rows)
      : decoder_(std::move(decoder)), cache_(std::move(cache)), name_(std::move(name)), rows_left_(rows) {}
  ~WatchedColumn() override { stop_keeping(); }

  void start_keeping(const std::string& version, int64_t last_decoded) {
    chunk_ = std::make_shared<KeptChunk>(version, longest_entry());
    last_decoded_ = last_decoded;
  }

  ArrayPtr read(int64_t rows) override {
    ArrayPtr array = decoder_->read(rows);
    if (chunk_ && rows > 0) add(*array);
    rows_left_ -= rows;
    if (rows_left_ > 0) return array;
    cache_->note_decoded(name_);
    if (chunk_) cache_->keep(name_, std::move(chunk_), std::exchange(reserved_, 0));
    return array;
  }

  int64_t longest_entry() override { return decoder_->longest_entry(); }

 private:
  void add(const arrow::Array& array) {
    int64_t bytes = chunk_->pieces.emplace_back(array).bytes();
    if (chunk_->pieces.size() == 1) {
      const auto& dictionary = array.data()->dictionary;
      bytes += std::ssize(name_) + (dictionary ? capacity_of(*dictionary) : 0);
    }
    if (!cache_->reserve(bytes, last_decoded_)) return stop_keeping();
    reserved_ += bytes;
  }

  void stop_keeping() {
    chunk_ = nullptr;
    cache_->release(std::exchange(reserved_, 0));
  }

  std::unique_ptr<FlatColumn> decoder_;
  std::shared_ptr<ColumnCache> cache_;
  std::string name_;
  int64_t rows_left_;
  std::shared_ptr<KeptChunk> chunk_;  // while it is being kept
  int64_t last_decoded_ = 0, reserved_ = 0;
};

class CachingStorage final : public ForwardingStorage {
 public:
  CachingStorage(std::shared_ptr<Storage> base, std::shared_ptr<ColumnCache> cache, std::string table_id)
      : ForwardingStorage(std::move(base)), cache_(std::move(cache)), table_id_(std::move(table_id)) {}

  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<CachedInput>(*base_, path, cache_, table_id_);
  }

  const std::shared_ptr<Storage>& base() const { return base_; }
  std::shared_ptr<Storage> over(std::shared_ptr<Storage> base) const {
    return caching_storage(std::move(base), cache_, table_id_);
  }

 private:
  std::shared_ptr<ColumnCache> cache_;
  std::string table_id_;
};

}  // namespace

CachedInput::CachedInput(Storage& storage, std::string path, std::shared_ptr<ColumnCache> cache, std::string table_id)
    : path_(std::move(path)),
      table_id_(std::move(table_id)),
      cache_(std::move(cache)),
      stamp_(stamp_on_disk(path_)),
      file_(storage.open(path_)) {}

const std::string& CachedInput::version() {
  if (!version_.empty()) return version_;
  std::string footer(std::min(footer_size_, size()), '\0');
  read(size() - std::ssize(footer), footer);
  return version_ = fmt::format("{}{} {}", stamp_, size(), std::hash<std::string>()(footer));
}

std::shared_ptr<const KeptChunk> CachedInput::find(const Chunk& chunk) {
  auto kept = cache_->find(name_of(chunk));
  if (!kept || kept->version == version()) return kept;
  cache_->forget(name_of(chunk));
  return nullptr;
}

std::unique_ptr<FlatColumn> CachedInput::open(const Chunk& chunk,
                                              const std::function<std::unique_ptr<FlatColumn>()>& decode) {
  if (auto kept = find(chunk)) return std::make_unique<KeptColumn>(std::move(kept));
  const std::string name = name_of(chunk);
  auto column = std::make_unique<WatchedColumn>(decode(), cache_, name, chunk.rows);
  const std::optional<int64_t> before = cache_->last_decoded(name);
  if (before || cache_->will_reread({table_id_, chunk.field_id})) column->start_keeping(version(), before.value_or(0));
  return column;
}

std::shared_ptr<Storage> caching_storage(std::shared_ptr<Storage> base, std::shared_ptr<ColumnCache> cache,
                                         std::string table_id) {
  return std::make_shared<CachingStorage>(std::move(base), std::move(cache), std::move(table_id));
}

std::shared_ptr<Storage> wrap_beneath_cache(
    const std::shared_ptr<Storage>& storage,
    const std::function<std::shared_ptr<Storage>(std::shared_ptr<Storage>)>& wrap) {
  const auto* caching = dynamic_cast<const CachingStorage*>(storage.get());
  return caching ? caching->over(wrap(caching->base())) : wrap(storage);
}

}  // namespace bergy
