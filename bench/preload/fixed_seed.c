/* Preloaded into a server whose instructions are counted. Redis and its relatives take their hash seed from
 * /dev/urandom, and the seed decides how long each lookup is. This answers with the text of RESPMETER_SEED instead. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEED_BYTES = 4096 };

static FILE *open_file(const char *real_name, const char *path, const char *mode) {
    const char *seed = getenv("RESPMETER_SEED");
    if (!seed || !*seed || !path || strcmp(path, "/dev/urandom") != 0)
        return ((FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, real_name))(path, mode);
    static char bytes[SEED_BYTES];
    size_t length = strlen(seed);
    for (size_t at = 0; at < sizeof bytes; at++) bytes[at] = seed[at % length];
    return fmemopen(bytes, sizeof bytes, "r");
}

FILE *fopen(const char *filename, const char *modes) { return open_file("fopen", filename, modes); }

FILE *fopen64(const char *filename, const char *modes) { return open_file("fopen64", filename, modes); }
