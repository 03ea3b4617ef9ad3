// Compressing a column's pages with zstd as well as the table's level does, in less time.
//
// On many columns, such as ids, times and hashes, a higher level searches longer and finds nothing more. So now and
// then a page is also compressed at levels 1 and 2. If that is no larger, the pages that follow get the lower level.
#pragma once

#include <string>
#include <string_view>

namespace bergy {

class ZstdPages {
 public:
  explicit ZstdPages(int level) : wanted_(level), chosen_(level) {}

  std::string compress(std::string_view page);

 private:
  std::string choose_level(std::string_view page);

  int wanted_, chosen_;
  int pages_until_trial_ = 1;  // a column of one page could gain nothing
  double ratio_ = 1;           // of the last trial
};

}  // namespace bergy
