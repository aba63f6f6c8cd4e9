#include "redis/tls.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

static const char *reason_of(unsigned long error)
{
    if (ERR_GET_LIB(error) == ERR_LIB_SYS) {
        return strerror(ERR_GET_REASON(error));
    }
    const char *reason = ERR_reason_error_string(error);
    return reason ? reason : "unknown error";
}

static bool unusable(struct problem *problem, const char *option, const char *path,
                     const char *wanted)
{
    return problem_set(problem, "%s %s: %s; it must be a readable PEM file with %s", option, path,
                       reason_of(ERR_peek_error()), wanted);
}

static bool load_authorities(SSL_CTX *context, const char *cafile, struct problem *problem)
{
    if (!cafile) {
        return SSL_CTX_set_default_verify_paths(context) ||
               problem_set(problem, "cannot load the system's CAs; set redis_cafile");
    }
    return SSL_CTX_load_verify_locations(context, cafile, NULL) ||
           unusable(problem, "redis_cafile", cafile, "CA certificates");
}

static bool load_identity(SSL_CTX *context, const struct redis_settings *settings,
                          struct problem *problem)
{
    if (!settings->certfile) {
        return true;
    }
    if (!SSL_CTX_use_certificate_chain_file(context, settings->certfile)) {
        return unusable(problem, "redis_certfile", settings->certfile, "a certificate");
    }
    /* With no pass phrase at all, OpenSSL would ask for one on the broker's terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    return (SSL_CTX_use_PrivateKey_file(context, settings->keyfile, SSL_FILETYPE_PEM) &&
            SSL_CTX_check_private_key(context)) ||
           unusable(problem, "redis_keyfile", settings->keyfile,
                    "the unencrypted key of redis_certfile");
}

/* A managed cluster may announce its nodes by IP address, while their certificates hold only the
 * name in the URL. */
static int accept_name_in_url(int is_valid, X509_STORE_CTX *chain)
{
    const SSL *session = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    const char *name = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
    if (!is_valid && name && X509_STORE_CTX_get_error(chain) == X509_V_ERR_IP_ADDRESS_MISMATCH &&
        X509_check_host(X509_STORE_CTX_get0_cert(chain), name, 0,
                        X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1) {
        X509_STORE_CTX_set_error(chain, X509_V_OK);
        return 1;
    }
    return is_valid;
}

SSL_CTX *tls_context_create(const struct redis_settings *settings, struct problem *problem)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context) {
        problem_set(problem, "cannot set up TLS for Redis: %s", reason_of(ERR_peek_error()));
    } else if (load_authorities(context, settings->cafile, problem) &&
               load_identity(context, settings, problem)) {
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, accept_name_in_url);
        /* X509_check_host would take an IP address for a name. */
        const char *host = settings->sentinel_count ? NULL : settings->server.host;
        bool is_name = host && !strchr(host, ':') && host[strspn(host, "0123456789.")];
        SSL_CTX_set_app_data(context, is_name ? settings->server.host : NULL);
    } else {
        SSL_CTX_free(context);
        context = NULL;
    }
    ERR_clear_error(); /* the broker's own TLS reads this thread's queue */
    return context;
}

static bool expect_host(SSL *session, const char *host)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host)) {
        return true; /* an address is never sent as SNI */
    }
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host);
}

struct bufferevent *tls_connect(SSL_CTX *context, struct event_base *base, int fd, const char *host)
{
    SSL *session = SSL_new(context);
    if (!session || !expect_host(session, host)) {
        SSL_free(session);
        return NULL;
    }
    ERR_clear_error();
    /* This frees the session when it fails, too. */
    return bufferevent_openssl_socket_new(base, fd, session, BUFFEREVENT_SSL_CONNECTING,
                                          BEV_OPT_CLOSE_ON_FREE);
}

bool tls_explain(struct bufferevent *stream, struct problem *cause)
{
    long verdict = SSL_get_verify_result(bufferevent_openssl_get_ssl(stream));
    if (verdict != X509_V_OK) {
        bool misnamed =
            verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
        problem_set(cause, "its TLS certificate is not accepted (%s); %s",
                    X509_verify_cert_error_string(verdict),
                    misnamed ? "connect by a name that the certificate holds"
                             : "check redis_cafile and the certificate");
        return true;
    }
    for (unsigned long error; (error = bufferevent_get_openssl_error(stream));) {
        if (ERR_GET_LIB(error) == ERR_LIB_SSL &&
            ERR_GET_REASON(error) != SSL_R_UNEXPECTED_EOF_WHILE_READING) {
            bool is_alert = ERR_GET_REASON(error) >= SSL_AD_REASON_OFFSET;
            problem_set(cause, "TLS failed (%s); %s", reason_of(error),
                        is_alert ? "check redis_certfile and redis_keyfile"
                                 : "check that this is its TLS port");
            return true;
        }
    }
    return false;
}
