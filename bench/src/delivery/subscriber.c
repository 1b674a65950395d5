#include "delivery/subscriber.h"

#include <stdarg.h>

#include "resp/wire.h"

void subscriber_send(struct subscriber *subscriber, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    wire_append_command(&subscriber->connection.out, format, arguments);
    va_end(arguments);
}

bool subscriber_scan(struct subscriber *subscriber, const char **at, const char *end) {
    struct reply_scanner *scanner = &subscriber->connection.scanner;
    enum scan scan = reply_scan(scanner, at, end);
    if (scan == SCAN_BROKEN) {
        struct failure cause;
        failure_set(&cause, "protocol error: the server sent a subscriber %s; check that it speaks RESP",
                    scanner->problem);
        connection_fail_loop(&subscriber->connection, &cause);
    }
    subscriber->connection.has_replied |= scan == SCAN_REPLY;
    return scan == SCAN_REPLY;
}
