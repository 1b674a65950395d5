/* --failures: a CSV row for each request that failed for good. The columns are those of memtier_benchmark's
 * --failed-keys-file. All threads add to one file, which is NULL if none was asked for. */
#pragma once

#include <stdio.h>

#include "request/sender.h"

bool failure_log_open(FILE **log, const struct options *options, struct failure *failure);
/* `error` is the reply, or NULL if none came. */
void failure_log_add(FILE *log, const struct sender *sender, const struct request *request, const char *error);
/* Fails if any row could not be written. */
bool failure_log_close(FILE *log, struct failure *failure);
