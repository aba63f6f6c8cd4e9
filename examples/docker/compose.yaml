# Three brokers that share their rooms through Redis. From the top of a clone:
#
#   docker compose -f examples/docker/compose.yaml up --build
#
# The brokers take anonymous clients, on the host's loopback only. Redis has no password and no
# published port, and is on a network that only the brokers join.
name: roomstate

x-broker: &broker
  build:
    context: ../..
    dockerfile: examples/docker/Dockerfile
  command: [/usr/sbin/mosquitto, -c, /mosquitto/config/cluster.conf]
  networks: [default, redis]
  depends_on: [redis]
  restart: unless-stopped

# Each broker needs a store of its own.
services:
  broker1:
    <<: *broker
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["store1:/mosquitto/data"]
  broker2:
    <<: *broker
    ports: ["127.0.0.1:1884:1883"]
    volumes: ["store2:/mosquitto/data"]
  broker3:
    <<: *broker
    ports: ["127.0.0.1:1885:1883"]
    volumes: ["store3:/mosquitto/data"]
  redis:
    image: redis:7-alpine
    networks: [redis]
    volumes: ["redis:/data"]
    restart: unless-stopped

networks:
  redis:
    internal: true

volumes:
  store1:
  store2:
  store3:
  redis:
