// The calls that are particular to Linux. All other code keeps to POSIX, so a port to another system starts here.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace bergy {

// How many processors this process may run on.
int allowed_cores();
// The machine's memory in bytes, or the container's limit if that is lower.
int64_t allowed_memory();

// A path that opens the descriptor's file anew, with a position of its own, even if the file has no name.
std::string path_of_descriptor(int descriptor);
// As rename(), but fails with EEXIST if `to` exists, and with EINVAL on file systems that cannot promise that.
bool rename_unless_taken(const std::string& from, const std::string& to);
// Starts to write the file's changes to the disk, and does not wait. Errors show in the next fsync().
void start_writing_to_disk(int descriptor);
// Whether some process on this machine has the file open for writing. The system tells only the file's owner; for
// others this is false.
bool is_open_for_writing(const std::string& path);

// Locks that belong to the open file and not to the process. `type` is F_RDLCK, F_WRLCK or F_UNLCK, and a `size` of 0
// means to the end. Does not wait; false with errno set.
bool lock_open_file(int descriptor, int type, off_t start, off_t size);
// The type of someone else's lock on that byte, or F_UNLCK; -1 if it fails.
int rival_lock_of_open_file(int descriptor, off_t byte);

// Both are for memory from mmap().
void keep_from_forked_children(void* memory, size_t size);
void avoid_huge_pages(void* memory, size_t size);

bool is_main_thread();

}  // namespace bergy
