/* TLS towards Redis and its Sentinels. The certificate and its name are always verified. */
#pragma once

#include "base/problem.h"
#include "config/config.h"

#include <event2/bufferevent.h>
#include <openssl/ssl.h>

/* The broker's thread. Borrows `settings`, and reads its files. Free with SSL_CTX_free. NULL on
 * failure. */
SSL_CTX *tls_context_create(const struct redis_settings *settings, struct problem *problem);

/* The link's thread. Starts a handshake on a connected socket, which the result then owns. The
 * peer must prove to be `host`, a name or an IP address, for which the URL's host name may stand.
 * NULL when out of memory. */
struct bufferevent *tls_connect(SSL_CTX *context, struct event_base *base, int fd,
                                const char *host);

/* The link's thread. Says why a stream from tls_connect failed; false if TLS was not the cause. */
bool tls_explain(struct bufferevent *stream, struct problem *cause);
