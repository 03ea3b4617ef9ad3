// The files that an operation has written and not yet offered to a catalog.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "bergy/storage.h"

namespace bergy {

// Whatever it still holds when it is destroyed is deleted, so a failed operation leaves nothing behind. Before a commit
// is sent, its files are released; they are adopted again only after a definite rejection. Safe to use from several
// threads.
class NewFiles {
 public:
  explicit NewFiles(std::shared_ptr<Storage> storage) : storage_(std::move(storage)) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  std::unique_ptr<OutputFile> create(const std::string& path);
  void write(const std::string& path, std::string_view bytes);

  std::vector<std::string> release();
  void adopt(const std::vector<std::string>& paths);

 private:
  std::shared_ptr<Storage> storage_;
  std::mutex mutex_;
  std::vector<std::string> paths_;
};

}  // namespace bergy
