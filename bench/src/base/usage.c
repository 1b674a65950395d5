#include "base/usage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

struct usage usage_read(void) {
    struct usage usage = {.ran = clock_read(CLOCK_THREAD_CPUTIME_ID)};
    struct rusage counts;
    if (getrusage(RUSAGE_THREAD, &counts) == 0) usage.preemptions = (uint64_t)counts.ru_nivcsw;
    char text[96] = {0};
    int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (file < 0) return usage;
    const char *second_field = read(file, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    if (second_field) usage.waited = strtoull(second_field, NULL, 10);
    close(file);
    return usage;
}
