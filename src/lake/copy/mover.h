// Gives the files of a table's history other paths. Position deletes name their data files, so they are written anew.
#pragma once

#include <unordered_map>

#include <unordered_set>
#include "lake/copy/rewriter.h"

namespace bergy {

struct Route {
  // The new path of a file whose bytes stay the same. It is asked once for each, and also for those that are gone.
  std::function<std::string(const std::string& old, FileKind)> place;
  // Brings such a file there, unless that is where it was. It is called from several threads.
  std::function<void(const std::string& old, const std::string& path)> carry;
  CreateSuccessor create;
};

// Copies all files that are not yet in the folders of `home` there. With `link`, they become hard links.
Route route_into(const Table& home, NewFiles& files, const std::shared_ptr<Storage>& from, bool link = false);

// Returns the number of bytes, and closes the output.
int64_t copy_file(const InputFile& input, OutputFile& output, const Runtime& runtime);

// Brings the side files of streams to where the snapshots of `moved` have their manifest lists.
void carry_side_files(const Table& version, const TableMetadata& moved, const Route& route);

class Mover {
 public:
  explicit Mover(Route route, bool as_first = false);
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;

  // Survey all versions that share files before any is moved.
  void survey(const Table& version);
  // With the paths of its snapshots and its statistics changed, and nothing else.
  TableMetadata move(const Table& version);

  // The files that have been written anew.
  std::vector<std::string> superseded() const;

 private:
  struct Deletes {
    const Table* table;
    ContentFile file;
    std::string old_path;
  };

  std::string place_of(const std::string& old, FileKind kind);
  void will_carry(const std::string& old, FileKind kind);
  void rewrite_deletes(Deletes& deletes);
  void edit(ContentFile& file);

  Route route_;
  Rewriter rewriter_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> places_;
  std::unordered_set<std::string> carried_;
  std::vector<std::pair<std::string, std::string>> to_carry_;
  std::unordered_map<std::string, Deletes> deletes_;  // by their old identity
  std::vector<Deletes*> to_rewrite_;
};

}  // namespace bergy
