#include "base/linux.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>

namespace bergy {

int allowed_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::max(1, CPU_COUNT(&allowed)) : 1;
}

int64_t allowed_memory() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t container = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(machine, container) : machine;
}

std::string path_of_descriptor(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

bool rename_unless_taken(const std::string& from, const std::string& to) {
  return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0;
}

void start_writing_to_disk(int descriptor) { sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE); }

// A read lease is refused for such a file. Whoever opens it during the lease sends a signal, so that must be a harmless
// one.
bool is_open_for_writing(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  struct statfs system{};
  // Over a network, a refusal only means that the server has not lent the file.
  const bool is_shared = fstatfs(file, &system) != 0 || system.f_type == NFS_SUPER_MAGIC ||
                         system.f_type == 0xff534d42 /* CIFS */ || system.f_type == 0xfe534d42 /* SMB2 */;
  const bool is_open =
      !is_shared && fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  close(file);
  return is_open;
}

bool lock_open_file(int descriptor, int type, off_t start, off_t size) {
  const struct flock range{.l_type = static_cast<short>(type), .l_whence = SEEK_SET, .l_start = start, .l_len = size};
  return fcntl(descriptor, F_OFD_SETLK, &range) == 0;
}

int rival_lock_of_open_file(int descriptor, off_t byte) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(descriptor, F_OFD_GETLK, &range) == 0 ? range.l_type : -1;
}

void keep_from_forked_children(void* memory, size_t size) { madvise(memory, size, MADV_DONTFORK); }

void avoid_huge_pages(void* memory, size_t size) { madvise(memory, size, MADV_NOHUGEPAGE); }

bool is_main_thread() { return gettid() == getpid(); }

}  // namespace bergy
