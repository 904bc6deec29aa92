#include "daemon/config/listen.h"

#include <arpa/inet.h>

#include "common/resp.h"
#include "daemon/config/loader.h"

/* The colon before the port, or NULL. */
static const char *find_port(const char *text)
{
    return strrchr(strrchr(text, ']') ?: text, ':');
}

static bool parse_host(char *host, uint16_t port, union tcp_address *address)
{
    size_t size = strlen(host);
    if (host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons(port);
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons(port);
    return inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                     &address->v4.sin_addr) == 1;
}

bool tcp_address_parse(const char *text, union tcp_address *address)
{
    const char *colon = find_port(text);
    char host[INET6_ADDRSTRLEN + 2];
    size_t size = colon ? (size_t)(colon - text) : strlen(text);
    int64_t port = 0;
    memset(address, 0, sizeof *address);
    if (size >= sizeof host || (colon && !resp_parse_integer(slice_of(colon + 1), &port)))
        return false;
    memcpy(host, text, size);
    host[size] = '\0';
    return port >= 0 && port <= UINT16_MAX && parse_host(host, (uint16_t)port, address);
}

union tcp_address read_listen(struct loader *loader, const struct entry *entry)
{
    union tcp_address address = {0};
    const char *text = read_text(loader, entry);
    if (!text || setting_text_is_none(text))
        return address;
    bool only_port = !text[strspn(text, "0123456789")];
    char *whole = format_string("%s%s", only_port ? "localhost:" : "", text);
    if (!find_port(whole) || !tcp_address_parse(whole, &address))
        REPORT(loader, entry->value,
               "listen takes an IP address and a port up to 65535, not \"%.60s\"; write "
               "127.0.0.1:9470 or \"[::1]:9470\" for this host, or 0.0.0.0:9470 for every network",
               text);
    free(whole);
    return address;
}

static bool is_v6(const union tcp_address *address)
{
    return address->any.sa_family == AF_INET6;
}

char *tcp_address_text(const union tcp_address *address)
{
    char host[INET6_ADDRSTRLEN];
    const void *bytes = is_v6(address) ? (void *)&address->v6.sin6_addr : &address->v4.sin_addr;
    if (!inet_ntop(address->any.sa_family, bytes, host, sizeof host))
        return NULL;
    return format_string(is_v6(address) ? "[%s]:%u" : "%s:%u", host, tcp_address_port(address));
}

uint16_t tcp_address_port(const union tcp_address *address)
{
    return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

bool tcp_address_equal(const union tcp_address *a, const union tcp_address *b)
{
    return a->any.sa_family == b->any.sa_family && tcp_address_port(a) == tcp_address_port(b) &&
           (is_v6(a) ? IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr)
                     : a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr);
}

bool tcp_address_is_loopback(const union tcp_address *address)
{
    return is_v6(address)
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

union tcp_address tcp_address_to_reach(union tcp_address address)
{
    if (is_v6(&address) && IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr))
        address.v6.sin6_addr = in6addr_loopback;
    else if (!is_v6(&address) && address.v4.sin_addr.s_addr == htonl(INADDR_ANY))
        address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return address;
}
