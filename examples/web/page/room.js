// The page's whole conversation with the broker. Nothing here touches the document.
/* exported joinRoom */
"use strict";

/**
 * @typedef {object} RoomState
 * @property {string} [title]
 * @property {number} [likes]
 * @property {number} [viewers]
 * @property {unknown[]} [chat] Written by viewers, so an item may be any JSON value.
 *
 * @typedef {object} RoomListener
 * @property {(state: RoomState, seq: string) => void} onFrame
 * @property {(status: "Live" | "Off air" | "Reconnecting") => void} onStatus
 * @property {(counter: "updates" | "frames", growth: number) => void} onTraffic
 */

/** @type {Map<string, "updates" | "frames">} */
const COUNTERS = new Map([
  ["$SYS/roomstate/updates/received", "updates"],
  ["$SYS/roomstate/frames/sent", "frames"],
]);

/**
 * @param {string} room The state topic.
 * @param {RoomListener} listener
 */
function joinRoom(room, listener) {
  const scheme = location.protocol === "https:" ? "wss" : "ws";
  // A clean session that subscribes on every connect: the retained frame replaces all it missed.
  const client = mqtt.connect(`${scheme}://${location.host}`, {
    protocolVersion: 5,
    clean: true,
    resubscribe: false,
    queueQoSZero: false,
    keepalive: 20,
  });
  /** @type {Map<string, number>} */
  const totals = new Map();
  let present = false;

  /**
   * @param {string} payload
   * @param {string} seq
   */
  function takeFrame(payload, seq) {
    const exists = payload !== "";
    // Viewers cannot create a room, so they say that they are here once a frame shows it exists.
    if (exists && !present) {
      client.publish(`${room}/here`, "1");
    }
    present = exists;
    listener.onStatus(exists ? "Live" : "Off air");
    listener.onFrame(exists ? JSON.parse(payload) : {}, seq);
  }

  client.on("connect", () => {
    listener.onStatus("Off air");
    client.subscribe([room, ...COUNTERS.keys()]);
  });
  client.on("close", () => {
    present = false;
    totals.clear();
    listener.onStatus("Reconnecting");
  });
  client.on("message", (topic, payload, packet) => {
    const counter = COUNTERS.get(topic);
    if (!counter) {
      takeFrame(payload.toString(), String(packet.properties?.userProperties?.seq ?? "–"));
      return;
    }
    const total = Number(payload.toString());
    listener.onTraffic(counter, total - (totals.get(topic) ?? total));
    totals.set(topic, total);
  });

  // QoS 0, since a like or a line that is sent again after a reconnect would be taken twice.
  return {
    like: () => client.publish(`${room}/like`, "1"),
    /** @param {{ name: string, text: string }} message */
    say: (message) => client.publish(`${room}/chat`, JSON.stringify(message)),
  };
}
