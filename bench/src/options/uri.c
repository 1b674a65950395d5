#include "options/uri.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool decode_percents(char *text) {
    char *out = text;
    for (; *text; text++) {
        if (*text != '%') {
            *out++ = *text;
            continue;
        }
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2])) return false;
        char digits[] = {text[1], text[2], '\0'};
        *out = (char)strtol(digits, NULL, 16);
        if (!*out++) return false; /* it would end the text there */
        text += 2;
    }
    *out = '\0';
    return true;
}

static bool apply_login(struct uri *uri, char *login, struct failure *failure) {
    char *colon = strchr(login, ':');
    char *password = colon ? colon + 1 : login;
    if (colon) *colon = '\0';
    if (!decode_percents(password) || (colon && !decode_percents(login)))
        return FAIL(failure, "write a %% in the user or password as %%25; %%00 cannot be sent");
    if (colon && *login) uri->user = login;
    uri->password = password;
    return true;
}

static bool apply_place(struct uri *uri, char *host, struct failure *failure) {
    if (strpbrk(host, "?#")) return FAIL(failure, "a query or fragment has no meaning here; give those as flags");
    char *database = strchr(host, '/');
    if (database) *database++ = '\0';
    if (database && *database && !parse_count(database, (struct range){0, INT32_MAX}, &uri->database, failure))
        return FAIL(failure, "only a database number may follow the /");
    char *after_host = host;
    if (*host == '[') {
        after_host = strchr(++host, ']');
        if (!after_host || (after_host[1] && after_host[1] != ':'))
            return FAIL(failure, "write an IPv6 address as [::1] or [::1]:6379");
        *after_host++ = '\0';
    }
    char *port = strchr(after_host, ':');
    if (port) *port++ = '\0';
    if (port && !parse_count(port, (struct range){1, 65535}, &uri->port, failure))
        return FAIL(failure, "the port must be a number from 1 to 65535");
    if (*host) uri->host = host;
    return true;
}

bool uri_parse(struct uri *uri, const char *text, struct failure *failure) {
    const char *separator = strstr(text, "://");
    struct span scheme = {text, separator ? (size_t)(separator - text) : 0};
    bool secure = span_is(scheme, "rediss") || span_is(scheme, "valkeys");
    if (!separator || !(secure || span_is(scheme, "redis") || span_is(scheme, "valkey")))
        return FAIL(failure, "expected a URI that starts with redis:// or rediss://");
    uri->secure |= secure;

    uri->text = strdup(separator + 3);
    if (!uri->text) memory_exhausted();
    char *at = strrchr(uri->text, '@');
    if (at) *at = '\0';
    if (at && !apply_login(uri, uri->text, failure)) return false;
    return apply_place(uri, at ? at + 1 : uri->text, failure);
}
