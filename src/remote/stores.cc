#include "remote/stores.h"

#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "remote/remote_storage.h"
#include "storage/paths.h"

namespace bergy {
namespace {

class AnyStorage final : public Storage {
 public:
  explicit AnyStorage(const StoreContext& context) {
    const auto add = [&](const std::shared_ptr<Storage>& storage, std::initializer_list<const char*> schemes) {
      for (const char* scheme : schemes) by_scheme_[scheme] = storage;
    };
    add(local_storage(), {"", "file"});
    add(remote_storage(s3_store(context), context), {"s3", "s3a", "s3n"});
    add(remote_storage(gcs_store(context), context), {"gs", "gcs"});
    add(remote_storage(azure_store(context), context), {"abfs", "abfss", "wasb", "wasbs"});
    add(remote_storage(webhdfs_store(context), context), {"hdfs", "webhdfs", "swebhdfs"});
  }

  std::unique_ptr<InputFile> open(const std::string& path) override { return of(path).open(path); }
  std::unique_ptr<InputFile> open_sized(const std::string& path, int64_t size) override {
    return of(path).open_sized(path, size);
  }
  std::string read(const std::string& path) override { return of(path).read(path); }
  std::unique_ptr<OutputFile> create(const std::string& path) override { return of(path).create(path); }
  bool publish(const std::string& path, std::string_view bytes) override { return of(path).publish(path, bytes); }
  void replace(const std::string& path, std::string_view bytes) override { of(path).replace(path, bytes); }
  void list(const std::string& folder, const std::function<bool(const FileInfo&)>& visit) override {
    of(folder).list(folder, visit);
  }
  std::vector<std::string> folders(const std::string& folder) override { return of(folder).folders(folder); }

  // A remote file is durable once it is closed.
  void sync() override { by_scheme_.at("")->sync(); }

  int requests_in_flight(const std::string& path) override {
    const auto found = by_scheme_.find(lower(split_uri(path).scheme));
    return found == by_scheme_.end() ? 0 : found->second->requests_in_flight(path);
  }

  std::vector<RemoveFailure> remove(std::span<const std::string> paths) override {
    std::vector<RemoveFailure> failures;
    std::map<Storage*, std::vector<std::string>> shares;
    for (const std::string& path : paths) {
      try {
        shares[&of(path)].push_back(path);
      } catch (const Error& error) {
        failures.push_back({path, error.message});
      }
    }
    for (const auto& [storage, share] : shares) {
      for (RemoveFailure& failure : storage->remove(share)) failures.push_back(std::move(failure));
    }
    return failures;
  }

 private:
  Storage& of(const std::string& path) const {
    const Uri uri = split_uri(path);
    if (const size_t at = uri.authority.rfind('@');
        (at != std::string_view::npos && uri.authority.find(':') < at) || has_broken_port(uri.authority)) {
      throw Error(InvalidInput, fmt::format("a path at {} holds a password", origin_of(path)),
                  "give credentials as properties, so that they stay out of table metadata");
    }
    const auto found = by_scheme_.find(lower(uri.scheme));
    if (found != by_scheme_.end()) return *found->second;
    throw Error(
        Unsupported,
        fmt::format("cannot reach {}: {}:// storage is not supported", path.substr(0, path.find('?')), uri.scheme),
        "bergy reaches local paths, s3://, gs://, abfss://, hdfs:// and webhdfs://");
  }

  std::map<std::string, std::shared_ptr<Storage>> by_scheme_;
};

}  // namespace

std::shared_ptr<Storage> any_storage(const Properties& properties, std::shared_ptr<Runtime> runtime,
                                     VendedProperties vended) {
  const auto properties_for = [fixed = properties, vended = std::move(vended)](const std::string& path) {
    Properties all = vended ? vended(path) : Properties();
    // A session token belongs to the keys that it came with.
    if (all.contains("s3.access-key-id")) all.emplace("s3.session-token", "");
    all.insert(fixed.begin(), fixed.end());
    return all;
  };
  return std::make_shared<AnyStorage>(StoreContext{properties_for, std::move(runtime)});
}

}  // namespace bergy
