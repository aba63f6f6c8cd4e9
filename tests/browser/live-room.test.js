// Drives the page of `make demo-web` in Chromium. Run it with `make test-browser`.
/* global mqtt -- in the functions that run in the page */
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { after, afterEach, before, test } from "node:test";
import { chromium } from "playwright-core";

/** @import { Browser, Page } from "playwright-core" */

const DESKTOP = { width: 1100, height: 620 };
const PHONE = { width: 375, height: 812 };

/** @type {Browser} */
let browser;
/** @type {import("node:child_process").ChildProcess | undefined} */
let demo;
/** @type {Error[]} */
const pageErrors = [];

/**
 * @param {{ CROWD: string, PORT?: string }} settings
 * @returns {Promise<URL>} The page's address.
 */
async function startDemo(settings) {
  const child = spawn("examples/demo/web.sh", {
    env: { ...process.env, ...settings },
    stdio: ["ignore", "pipe", "inherit"],
  });
  demo = child;
  for await (const line of createInterface(child.stdout)) {
    const address = line.match(/http:\S+/);
    if (address) {
      return new URL(address[0]);
    }
  }
  throw new Error("The demo ended without giving an address");
}

async function stopDemo() {
  if (demo?.kill()) {
    await once(demo, "exit");
  }
  demo = undefined;
}

/**
 * @param {Page} tab
 * @param {string} selector
 * @param {string | RegExp} text
 */
function shows(tab, selector, text) {
  return tab.locator(selector).getByText(text, { exact: true }).first().waitFor();
}

/** @param {URL} address */
async function openTab(address, viewport = DESKTOP) {
  const tab = await browser.newPage({ viewport, locale: "en-US" });
  tab.on("pageerror", (error) => pageErrors.push(error));
  await tab.goto(address.href);
  await shows(tab, "#status", "Live");
  return tab;
}

async function openTwoTabs() {
  const address = await startDemo({ CROWD: "0" });
  return [await openTab(address), await openTab(address, PHONE)];
}

before(async () => {
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    // Chromium cannot use its sandbox as root.
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic"],
  });
});

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  await stopDemo();
  assert.deepEqual(pageErrors.splice(0), []);
});

after(() => browser.close());

test("a like in one tab shows in the other", async () => {
  const [desktop, phone] = await openTwoTabs();
  await desktop.getByRole("button", { name: "Like" }).click();
  await shows(phone, "#likes", "1");
  await phone.getByRole("button", { name: "Like" }).click({ clickCount: 3 });
  await shows(desktop, "#likes", "4");
});

test("closing a tab lowers the viewer count", async () => {
  const [desktop, phone] = await openTwoTabs();
  await shows(desktop, "#viewers", "2");
  await phone.close();
  await shows(desktop, "#viewers", "1");
});

test("markup in chat stays text", async () => {
  const markup = '<img src="x" onerror="alert(1)"><i>hi</i> &amp;';
  const [desktop, phone] = await openTwoTabs();
  await desktop.getByLabel("Message").fill(markup);
  await desktop.getByRole("button", { name: "Send" }).click();
  await shows(phone, "#chat", markup);
  assert.equal(await phone.locator("#chat img, #chat i").count(), 0);
});

test("chat from another client shows as text, whatever its shape", async () => {
  const tab = await openTab(await startDemo({ CROWD: "0" }), PHONE);
  const longWord = "w".repeat(500);
  const lines = ["null", "[1,2]", '{"name":"<i>x</i>","text":{"toString":1}}', longWord];
  await tab.evaluate(async (payloads) => {
    const client = await mqtt.connectAsync(`ws://${globalThis.location.host}`);
    payloads.forEach((payload) => client.publish("live/demo/chat", payload));
  }, lines);

  await shows(tab, "#chat", longWord);
  assert.deepEqual(await tab.locator("#chat li > *").allTextContents(), [
    ...["anonymous", "null", "anonymous", "[1,2]"],
    ...["<i>x</i>", '{"toString":1}', "anonymous", longWord],
  ]);
  assert.equal(await tab.locator("html").evaluate((page) => page.scrollWidth), PHONE.width);
});

test("the page reconnects by itself, and counts as a viewer again", async () => {
  const address = await startDemo({ CROWD: "0" });
  const tab = await openTab(address);
  await stopDemo();
  await shows(tab, "#status", "Reconnecting");
  assert.ok(await tab.getByRole("button", { name: "Like" }).isDisabled());

  await startDemo({ CROWD: "0", PORT: address.port });
  await tab.getByRole("button", { name: "Like" }).click();
  await shows(tab, "#likes", "1");
  await shows(tab, "#viewers", "1");
});

test("a crowd shows as many updates in and one frame out", async () => {
  const address = await startDemo({ CROWD: "60" });
  for (const [name, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
    const tab = await openTab(address, viewport);
    await shows(tab, "#updates-rate", /^[\d,]{2,}$/);
    await shows(tab, "#frames-rate", "1");
    await tab.locator("#chat li").first().waitFor();

    const barPixels = await tab.locator("#plot").evaluate((plot) => {
      const canvas = /** @type {HTMLCanvasElement} */ (plot);
      const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height);
      const rgba = new DataView(image?.data.buffer ?? new ArrayBuffer(0));
      const colour = globalThis.getComputedStyle(canvas).getPropertyValue("--updates");
      const wanted = parseInt(`${colour.slice(1)}ff`, 16);
      const pixels = Array.from({ length: rgba.byteLength / 4 }, (_, i) => rgba.getUint32(i * 4));
      return pixels.filter((pixel) => pixel === wanted).length;
    });
    assert.ok(barPixels > 100, `the plot has ${barPixels} pixels of bars`);
    await tab.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
    await tab.close();
  }
});

test("the broker serves only the page, and only on loopback", async () => {
  const address = await startDemo({ CROWD: "0" });
  assert.equal((await fetch(new URL("room.js", address))).status, 200);
  for (const file of ["live-stream.passwd", "broker.conf", "crowd.mjs", "package.json"]) {
    assert.equal((await fetch(new URL(file, address))).status, 404, file);
  }
  const listeners = execFileSync("ss", ["-Hltn", `sport = :${address.port}`], { encoding: "utf8" });
  assert.deepEqual(listeners.match(/\S+:\d+/g), [address.host]);
});
