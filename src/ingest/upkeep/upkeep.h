// A stream looks after its tables between its commits, so that neither writing nor reading them gets slower.
//
// What is due is told by the tables alone, so many short runs do what one long run would.
#pragma once

#include <map>
#include <span>
#include <string>

#include "ingest/stream/loop.h"

namespace bergy::stream {

class Upkeep {
 public:
  Upkeep(const LoopOptions& options, std::string stream) : options_(options), stream_(std::move(stream)) {}

  // Call it after a commit, with all the tables that the stream fills together. They are brought up to date. Throws
  // only Interrupted: any other failure is a warning, and the work is tried again later.
  void run(std::span<Table* const> tables, bool is_behind);

 private:
  void try_to(std::string_view what, const Table& table, const std::function<void()>& work);

  const LoopOptions& options_;
  std::string stream_;
  // These two only spare work.
  std::map<Name, std::string> seen_;                              // the metadata file that was last looked at
  std::map<std::pair<Name, std::string_view>, Millis> failures_;  // when each kind of work last failed
};

}  // namespace bergy::stream
