# Mosquitto's official image, with the plugin and the roomstate command. From the top of a clone:
#
#   docker build -t roomstate -f examples/docker/Dockerfile .
#   docker run -d -p 127.0.0.1:1883:1883 -v roomstate:/mosquitto/data roomstate
ARG MOSQUITTO_TAG=2.1-alpine

# Building on the same image gives the same Alpine release, and so the same libraries.
FROM eclipse-mosquitto:${MOSQUITTO_TAG} AS build
# The image has no headers. Any from Mosquitto 2.0.11 on will do, and those of 2.1 include cJSON's.
# bsd-compat-headers has sys/queue.h.
RUN apk add --no-cache bsd-compat-headers build-base cjson-dev hiredis-dev libevent-dev \
    libsodium-dev linux-headers mosquitto-dev openssl-dev sqlite-dev xxhash-dev
WORKDIR /src
COPY Makefile ./
COPY .make .make
COPY include include
COPY plugin plugin
# Alpine's fortified headers are known to break link-time optimization.
RUN make -j"$(nproc)" LTO= CFLAGS=-O2 LDFLAGS=-s

FROM eclipse-mosquitto:${MOSQUITTO_TAG}
RUN apk add --no-cache hiredis libevent libsodium libxxhash sqlite-libs
COPY --from=build /src/build/roomstate.so /usr/lib/
COPY --from=build /src/build/roomstate /usr/bin/
COPY examples/docker/mosquitto.conf examples/docker/cluster.conf /mosquitto/config/
# The command needs the same libraries as the plugin, so a missing one fails the build here.
RUN roomstate --version
VOLUME /mosquitto/data
