#include "ingest/source.h"

#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/compression.h"
#include "base/errors.h"
#include "base/url_secrets.h"
#include "files/arrow_input.h"
#include "storage/paths.h"
#include "storage/ranges.h"

namespace bergy::load {
namespace {

constexpr size_t kCopySize = 1 << 20;
constexpr size_t kPipeSize = 1 << 16;
constexpr size_t kDigestPiece = 1 << 18;  // stored digests depend on it

[[noreturn]] void fail_with_errno(std::string_view action, std::string_view name) {
  const int code = errno;
  const ErrorKind kind = code == ENOENT ? NotFound : code == EACCES ? Denied : Unavailable;
  fail(kind, "cannot {} {}: {}", action, name, std::strerror(code));
}

// Puts the next bytes into an empty string. False at the end.
using Pieces = std::function<bool(std::string&)>;

Pieces pieces_of(int descriptor, const std::string& name) {
  return [descriptor, &name](std::string& bytes) {
    bytes.resize(kPipeSize);
    const ssize_t count = ::read(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_with_errno("read", name);
    bytes.resize(std::max<ssize_t>(count, 0));
    return count != 0;
  };
}

Pieces pieces_of(const std::shared_ptr<InputFile>& remote) {
  const int64_t size = remote->size();
  return [file = expecting_ranges(remote, {{0, size}}), size, at = int64_t{0}](std::string& bytes) mutable {
    if (at == size) return false;
    bytes.resize(std::min<int64_t>(kCopySize, size - at));
    file->read(std::exchange(at, at + std::ssize(bytes)), bytes);
    return true;
  };
}

std::optional<arrow::Compression::type> compression_of(const InputFile& file) {
  std::string start(std::min<int64_t>(file.size(), 10), '\0');
  file.read(0, start);
  if (is_gzip(start)) return arrow::Compression::GZIP;
  if (start.starts_with("\x28\xb5\x2f\xfd")) return arrow::Compression::ZSTD;
  if (start.starts_with("BZh") && (start.ends_with("1AY&SY") || start.ends_with("\x17rE8P\x90"))) {
    return arrow::Compression::BZ2;
  }
  return std::nullopt;
}

class Content final : public ByteStream {
 public:
  Content(const std::shared_ptr<InputFile>& file, std::string name)
      : name_(std::move(name)), stored_(std::make_shared<ArrowInput>(file)), content_(stored_) {
    if (const auto compression = compression_of(*file)) {
      codec_ = checked(arrow::util::Codec::Create(*compression));
      content_ = checked(arrow::io::CompressedInputStream::Make(codec_.get(), stored_));
    }
  }

  bool read(std::string& out, size_t size) override {
    // Or a tiny file would cost a whole buffer.
    if (!codec_) size = std::min<size_t>(size, stored_->file->size() - *stored_->Tell());
    const size_t start = out.size();
    out.resize(start + size);
    out.resize(start + checked(content_->Read(static_cast<int64_t>(size), out.data() + start)));
    return out.size() > start;
  }
  double progress() const override {
    const int64_t size = stored_->file->size();
    return size == 0 ? 1 : static_cast<double>(*stored_->Tell()) / static_cast<double>(size);
  }

 private:
  template <class T>
  T checked(arrow::Result<T> result) const {
    if (result.ok()) return *std::move(result);
    if (stored_->failure) std::rethrow_exception(stored_->failure);
    throw Error(InvalidInput, fmt::format("cannot decompress {}: {}", name_, result.status().message()),
                "the file is damaged or cut short; get a new copy");
  }

  std::string name_;
  std::shared_ptr<ArrowInput> stored_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> content_;
};

class Slice final : public InputFile {
 public:
  Slice(std::shared_ptr<InputFile> whole, int64_t start, int64_t size)
      : whole_(std::move(whole)), start_(start), size_(size) {}

  int64_t size() const override { return size_; }
  void read(int64_t offset, std::span<char> out) const override {
    if (offset < 0 || offset > size_ - std::ssize(out)) fail(Corrupt, "the file ends too early");
    whole_->read(start_ + offset, out);
  }

 private:
  std::shared_ptr<InputFile> whole_;
  int64_t start_, size_;
};

std::shared_ptr<InputFile> add_copy(Copies& copies, const Pieces& next, const Runtime& runtime) {
  if (!copies) copies = std::make_shared<TemporaryFile>(*runtime.random);
  const int64_t start = copies->size();
  for (std::string bytes; next(bytes); bytes.clear()) {
    runtime.throw_if_interrupted();
    copies->append(bytes);
  }
  return std::make_shared<Slice>(copies, start, copies->size() - start);
}

}  // namespace

Source::Source(std::string path, std::shared_ptr<Runtime> runtime, Storage& storage, Copies& copies)
    : path_(std::move(path)),
      name_(path_ == "-" ? "standard input" : shown_path(path_)),
      runtime_(std::move(runtime)),
      copies_(copies) {
  struct stat status{};
  if (path_ == "-") {
    copy_ = add_copy(copies_, pieces_of(STDIN_FILENO, name_), *runtime_);
  } else if (!split_uri(path_).scheme.empty()) {
    copy_ = add_copy(copies_, pieces_of(storage.open(path_)), *runtime_);
  } else if (stat(path_.c_str(), &status) != 0) {
    fail_with_errno("open", name_);
  } else if (!S_ISREG(status.st_mode)) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe(std::fopen(path_.c_str(), "re"), std::fclose);
    if (!pipe) fail_with_errno("open", name_);
    copy_ = add_copy(copies_, pieces_of(fileno(pipe.get()), name_), *runtime_);
  }
  size_ = copy_ ? copy_->size() : status.st_size;
}

std::shared_ptr<InputFile> Source::stored() const {
  if (copy_) return copy_;
  auto file = local_storage()->open(path_);
  if (file->size() != size_) {
    throw Error(InvalidInput, name_ + " changed while it was being loaded", "load it once it is complete");
  }
  return file;
}

std::unique_ptr<ByteStream> Source::stream() const { return std::make_unique<Content>(stored(), name_); }

uint64_t Source::digest() {
  if (digest_) return *digest_;
  uint64_t hash = 0;
  const auto file = stored();
  std::string piece;
  for (int64_t at = 0; at < file->size(); at += std::ssize(piece)) {
    runtime_->throw_if_interrupted();
    piece.resize(std::min<int64_t>(kDigestPiece, file->size() - at));
    file->read(at, piece);
    hash = XXH3_64bits_withSeed(piece.data(), piece.size(), hash);
  }
  return digest_.emplace(hash);
}

std::shared_ptr<InputFile> Source::file() {
  if (auto file = stored(); !compression_of(*file)) return file;
  digest();  // while the stored bytes are at hand
  const auto content = stream();
  copy_ = add_copy(copies_, [&](std::string& bytes) { return content->read(bytes, kCopySize); }, *runtime_);
  size_ = copy_->size();
  return copy_;
}

}  // namespace bergy::load
