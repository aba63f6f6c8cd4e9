/* Another plugin in the same broker. What it does to a publish depends on the client's id:
 *
 *   denied   denies it
 *   jailed   moves it to jail/TOPIC
 *   recv     blocks for 600 ms on a socket, starting again after a signal as hiredis does
 *   poll     blocks for 600 ms in poll, and does not start again
 *   thread   looks at the cancellation settings of the broker's thread
 *
 * The last three log what they found.
 */
#include "base/clock.h"
#include "broker/api.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 600,
    GIVE_UP_MS = 3000
};

static void block(bool is_poll)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
        return;
    }
    struct timeval timeout = {.tv_usec = TIMEOUT_MS * 1000L};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    nanos start = clock_now();
    int signals = 0;
    if (is_poll) {
        signals = poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, TIMEOUT_MS) < 0;
    } else {
        while (recv(ends[0], &(char){0}, 1, 0) < 0 && errno == EINTR &&
               clock_now() - start < GIVE_UP_MS * MILLISECOND) {
            signals++;
        }
    }
    mosquitto_log_printf(MOSQ_LOG_NOTICE, "neighbour: signals=%d ms=%d.", signals,
                         (int)((clock_now() - start) / MILLISECOND));
    close(ends[0]);
    close(ends[1]);
}

static void report_cancellation(void)
{
    int type;
    int state;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    bool is_default = type == PTHREAD_CANCEL_DEFERRED && state == PTHREAD_CANCEL_ENABLE;
    mosquitto_log_printf(MOSQ_LOG_NOTICE, "neighbour: cancellation is %s",
                         is_default ? "untouched" : "changed");
}

static int on_message(int event, void *data, void *context)
{
    (void)event;
    (void)context;
    struct mosquitto_evt_message *message = data;
    const char *id = mosquitto_client_id(message->client);
    if (strcmp(id, "jailed") == 0) {
        char topic[100];
        snprintf(topic, sizeof topic, "jail/%s", message->topic);
        message->topic = mosquitto_strdup(topic);
    } else if (strcmp(id, "recv") == 0 || strcmp(id, "poll") == 0) {
        block(strcmp(id, "poll") == 0);
    } else if (strcmp(id, "thread") == 0) {
        report_cancellation();
    }
    return strcmp(id, "denied") == 0 ? MOSQ_ERR_ACL_DENIED : MOSQ_ERR_SUCCESS;
}

int mosquitto_plugin_version(int supported_version_count, const int *supported_versions)
{
    (void)supported_version_count;
    (void)supported_versions;
    return 5;
}

int mosquitto_plugin_init(mosquitto_plugin_id_t *identifier, void **userdata,
                          struct mosquitto_opt *options, int option_count)
{
    (void)options;
    (void)option_count;
    *userdata = identifier;
    return mosquitto_callback_register(identifier, MOSQ_EVT_MESSAGE, on_message, NULL, NULL);
}

int mosquitto_plugin_cleanup(void *userdata, struct mosquitto_opt *options, int option_count)
{
    (void)options;
    (void)option_count;
    return mosquitto_callback_unregister(userdata, MOSQ_EVT_MESSAGE, on_message, NULL);
}
