/* The top-level key `listen`: the one TCP address that the daemon may open. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* With the family AF_UNSPEC, as when zeroed, there is none. Unused bytes are zero. */
union tcp_address {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
};

struct loader;
struct entry;

union tcp_address read_listen(struct loader *loader, const struct entry *entry);

/* Reads an IP address or localhost, with an optional port. Looks up no name. */
bool tcp_address_parse(const char *text, union tcp_address *address);
/* As in a URL, for the caller to free; NULL for none. */
char *tcp_address_text(const union tcp_address *address);
uint16_t tcp_address_port(const union tcp_address *address);
bool tcp_address_equal(const union tcp_address *a, const union tcp_address *b);
bool tcp_address_is_loopback(const union tcp_address *address);
/* With loopback in place of "every interface". */
union tcp_address tcp_address_to_reach(union tcp_address address);
