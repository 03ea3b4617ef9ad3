#include "ingest/keyed/changes.h"

#include "base/errors.h"

namespace bergy::stream {

class KeyedChanges::State {};

KeyedChanges::KeyedChanges(KeyIndex&, std::shared_ptr<Runtime>, std::vector<int>, int) {
  fail(Unsupported, "a stream cannot change rows by key");
}
KeyedChanges::~KeyedChanges() = default;
void KeyedChanges::add(const Schema&, const RowEvents&) {}
bool KeyedChanges::is_full() const { return false; }
Change KeyedChanges::finish(const Table&, const Snapshot*, NewFiles&, RowsWritten&) { return {}; }

}  // namespace bergy::stream
