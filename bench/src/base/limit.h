/* What the generator accepts. docs/generator.md lists the same numbers. */
#pragma once

#define LIMIT_CLIENTS 1000000
#define LIMIT_THREADS 500
#define LIMIT_PIPELINE 1000000
#define LIMIT_REQUESTS 1000000000000000ULL
#define LIMIT_KEYS 1000000000000ULL /* what the 12 digits of __rand_int__ can name */
#define LIMIT_KEY_NUMBER 999999999999999999ULL
#define LIMIT_VALUE_BYTES (1ULL << 30)
#define LIMIT_FILE_BYTES (1ULL << 30)
#define LIMIT_JOB_BYTES (2ULL << 30)
#define LIMIT_JOB_COMMANDS 10000
#define LIMIT_MIX 1024
#define LIMIT_SIZE_LIST 256
#define LIMIT_SCRIPTS 9
#define LIMIT_COMMAND_NAMES 512
#define LIMIT_NODES 4096
#define LIMIT_REDIRECTS 16
#define LIMIT_RATE 1e9
#define LIMIT_SECONDS (365 * 86400.0)
#define LIMIT_REPLY_DEPTH 128
#define LIMIT_REPLY_ELEMENTS (1LL << 30)
#define LIMIT_REPLY_STRING (4LL << 30)
#define LIMIT_REPLY_LINE (1U << 20)
