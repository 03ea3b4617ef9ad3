// The heavy libraries are loaded at their first use, on whichever thread that is.
#include <gmock/gmock.h>

#include <thread>

#include "bergy/session.h"

namespace bergy {
namespace {

void query_on_a_short_lived_thread() {
  std::jthread([] {
    const SessionOptions nowhere = {.warehouse = testing::TempDir() + "never-written"};
    if (Session(nowhere).query("SELECT 'a' || range FROM range(100000)").size() != 100'000) std::_Exit(1);
  }).join();
}

TEST(LoadingDeathTest, TheThreadThatFirstNeededRowsMayEnd) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which nothing has been loaded
  const auto one_after_another = [] {
    for (int i = 0; i < 3; ++i) query_on_a_short_lived_thread();
    std::_Exit(0);
  };
  EXPECT_EXIT(one_after_another(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace bergy
