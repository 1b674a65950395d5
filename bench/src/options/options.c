#include "options/options.h"

#include <stdlib.h>
#include <string.h>

size_t options_position(const struct options *options, const char *value) {
    size_t position = 1;
    while (strchr(options->arguments[position], '\0') != strchr(value, '\0')) position++;
    return position;
}

void options_free(struct options *options) { free(options->uri); }
