/* Preloaded into a server, this adds work with a name: after each read(), planted_work() takes
 * PLANTED_STEPS steps for each kilobyte. Its cost per request is thus the same at any speed, under Valgrind too.
 * With PLANTED_MALLOC set, a step is a call of malloc() and free(). */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static size_t steps_per_kilobyte;
static bool allocates;

__attribute__((constructor)) static void start(void) {
    const char *steps = getenv("PLANTED_STEPS");
    steps_per_kilobyte = steps ? strtoul(steps, NULL, 10) : 0;
    allocates = getenv("PLANTED_MALLOC") != NULL;
}

__attribute__((noinline)) void planted_work(size_t steps) {
    static void *volatile block;
    static volatile size_t state;
    for (size_t step = 0; allocates && step < steps; step++) {
        block = malloc(64);
        free(block);
    }
    size_t mixed = state;
    for (size_t step = 0; !allocates && step < steps; step++) mixed = (mixed * mixed) + step;
    state = mixed;
}

ssize_t read(int fd, void *buf, size_t nbytes) {
    static ssize_t (*real_read)(int, void *, size_t);
    if (!real_read) real_read = (ssize_t (*)(int, void *, size_t))dlsym(RTLD_NEXT, "read");
    ssize_t count = real_read(fd, buf, nbytes);
    if (count > 0 && steps_per_kilobyte) planted_work((size_t)count * steps_per_kilobyte / 1000);
    return count;
}
