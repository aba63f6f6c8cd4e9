/* How a client outside the broker shows that it keeps up. It finds the broker's port in
 * BROKER_PORT, subscribes to PEER_FILTER, and answers each message on PEER_ASK with the number of
 * other messages that it has had.
 */
#pragma once

#define PEER_FILTER "room/+"
#define PEER_ASK "room/ask"
#define PEER_ANSWER "answer"
