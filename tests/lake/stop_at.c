// Preloaded, this counts the calls that make a change to a file last. Just before the one that STOP_AT numbers, it
// raises the signal STOP_SIGNAL. It keeps the count in the file that STOP_LOG names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_int steps;

static void step(void) {
  const int number = ++steps;
  FILE* log = fopen(getenv("STOP_LOG"), "w");
  fprintf(log, "%d", number);
  fclose(log);
  if (number == atoi(getenv("STOP_AT"))) raise(atoi(getenv("STOP_SIGNAL")));
}

#define COUNTED(name, parameters, arguments)                      \
  int name parameters {                                           \
    step();                                                       \
    return ((int(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
  }

COUNTED(fsync, (int fd), (fd))
COUNTED(fdatasync, (int fd), (fd))
COUNTED(unlink, (const char* path), (path))
COUNTED(remove, (const char* path), (path))
COUNTED(link, (const char* from, const char* to), (from, to))
COUNTED(rename, (const char* from, const char* to), (from, to))
COUNTED(renameat2, (int at, const char* from, int to_at, const char* to, unsigned flags), (at, from, to_at, to, flags))
