/* Compiles one argument of a template: resolves its placeholders into text and holes, frames it, and describes it.
 * Only template.c, which puts the arguments together, needs this. */
#pragma once

#include "command/context.h"

/* A job while it is compiled. Starts zeroed but for the first two fields. */
struct builder {
    const struct template_context *context;
    struct job *job;
    uint32_t next_ordinal[VARIABLE_KINDS], made[VARIABLE_KINDS];
    uint64_t job_size;
    bool saw_cursor, in_value;
};

/* Appends the argument, framed, to `request`. If `key` is not NULL, it becomes the argument alone. If `noted`
 * is not NULL, it describes the argument, and the caller frees its text. */
bool argument_compile(struct builder *builder, struct span word, struct pattern *request, struct pattern *key,
                      struct word *noted, struct failure *failure);
/* Appends the column's cell in the job's row, with no framing. */
void argument_append_column(struct builder *builder, struct pattern *request, const struct column *column);
/* Ends a pattern with the text that is still outside any piece. */
void pattern_finish(struct pattern *pattern);
