// Finding the files whose rows a rollback has taken out of a table, and which cannot be read again.
#pragma once

#include "ingest/folder/ledger.h"

namespace bergy::stream {

// `position` and `ledger` are those that the branch has now. The files are sought in `storage`.
std::vector<LedgerEntry> find_gaps(const Table& table, const std::string& branch, const LedgerPosition& position,
                                   const Ledger& ledger, Storage& storage);

}  // namespace bergy::stream
