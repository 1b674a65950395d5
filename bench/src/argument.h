/* The inner half of the template compiler: turns one argument into literal text, holes and variables. */
#pragma once

#include "template.h"

struct builder {
    const struct template_context *context;
    struct job *job;
    uint32_t next_ordinal[VARIABLE_KINDS], made[VARIABLE_KINDS];
    uint64_t job_size;
    bool saw_cursor;
};

/* Appends the argument, framed, to `request`. If `key` is not NULL, it becomes the argument alone. If `noted`
 * is not NULL, it describes the argument, and the caller frees its text. */
bool argument_compile(struct builder *builder, struct span word, struct pattern *request, struct pattern *key,
                      struct word *noted, struct failure *failure);

/* Ends a pattern with the text that is still outside any piece. */
void pattern_finish(struct pattern *pattern);
