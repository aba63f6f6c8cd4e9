// Opens the room as its host, then fills it with viewers who come and go, like, and chat.
// Usage: HOST_PASSWORD=... node crowd.mjs mqtt://HOST:PORT MOST_VIEWERS
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import mqtt from "mqtt";

const ROOM = "live/demo";
const STEP_MS = 50;
const ANIMALS = ["otter", "heron", "lynx", "gecko", "wren", "koala", "marten", "puffin"];
const LINES = [
  "Hello from the night shift",
  "Just joined, what did I miss?",
  "Nothing: the first frame has it all",
  "Look at that counter go",
  "Open a second tab and watch the viewer count",
  "Every one of those likes is counted",
  "Still one frame a second",
  "My phone is not even warm",
  "Here comes another wave",
  "¡Hola a todos!",
  "What a view",
  "Try it in a narrow window",
  "Tap the heart!",
  "Good morning from over here",
];

const [server, mostViewers] = process.argv.slice(2);

/** @type {{ name: string, client: mqtt.MqttClient }[]} */
const viewers = [];

/**
 * @template T
 * @param {T[]} items
 */
function pick(items) {
  return items[Math.floor(Math.random() * items.length)];
}

async function join() {
  const client = await mqtt.connectAsync(server);
  client.publish(`${ROOM}/here`, "1");
  viewers.push({ name: `${pick(ANIMALS)}-${Math.ceil(Math.random() * 99)}`, client });
}

/**
 * Between 0 and 1: a slow swell with a quicker ripple on it.
 * @param {number} seconds
 */
function excitement(seconds) {
  return 0.5 + 0.35 * Math.sin(seconds / 4) + 0.15 * Math.sin(seconds / 1.3);
}

const host = await mqtt.connectAsync(server, {
  username: "host",
  password: process.env.HOST_PASSWORD,
});
await host.publishAsync(`${ROOM}/info`, JSON.stringify({ title: "Launch night" }), { qos: 1 });

for (let step = 0, said = 0; ; step++) {
  const level = excitement((step * STEP_MS) / 1000);
  const wanted = Math.round(Number(mostViewers) * (0.7 + 0.3 * level));
  while (viewers.length < wanted) {
    await join();
  }
  for (const { client } of viewers.splice(wanted)) {
    client.end();
  }

  for (const { client } of viewers) {
    if (Math.random() < 0.04 + 0.36 * level) {
      client.publish(`${ROOM}/like`, "1");
    }
  }
  if (viewers.length > 0 && Math.random() < 0.025) {
    const { name, client } = pick(viewers);
    client.publish(`${ROOM}/chat`, JSON.stringify({ name, text: LINES[said++ % LINES.length] }));
  }
  await sleep(STEP_MS);
}
