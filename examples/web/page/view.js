// Shows each frame, and turns clicks into updates. All text goes in through textContent.
/* global joinRoom, TrafficPlot */
"use strict";

const guestName = `guest-${Math.ceil(Math.random() * 999)}`;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) {
    throw new Error(`The page has no #${id}`);
  }
  return found;
}

/**
 * @param {string} id
 * @param {string | number} value
 */
function show(id, value) {
  const target = element(id, HTMLElement);
  const text = value.toLocaleString();
  // A screen reader repeats a status that is written again.
  if (target.textContent !== text) {
    target.textContent = text;
  }
}

/**
 * @param {number} count
 * @param {number} spreadMs The hearts start at random moments within this time.
 */
function floatHearts(count, spreadMs) {
  if (calm.matches || document.hidden) {
    return;
  }
  const { content } = element("floating-heart", HTMLTemplateElement);
  for (let i = 0; i < count; i++) {
    const heart = /** @type {SVGElement} */ (content.children[0].cloneNode(true));
    heart.style.setProperty("--hue", String(300 + Math.random() * 90));
    heart.style.setProperty("--drift", `${20 - Math.random() * 190}px`);
    heart.style.setProperty("--size", String(0.6 + Math.random()));
    heart.style.animationDelay = `${Math.random() * spreadMs}ms`;
    heart.addEventListener("animationend", () => heart.remove());
    element("hearts", HTMLElement).append(heart);
  }
}

/** @param {unknown} item Our pages send a name and a text; other clients may send anything. */
function chatLine(item) {
  const { name, text = item } = Object(item);
  const author = document.createElement("b");
  author.textContent = typeof name === "string" ? name.slice(0, 24) : "anonymous";
  const hue = [...author.textContent].reduce((sum, letter) => sum + letter.charCodeAt(0) * 47, 0);
  author.style.setProperty("--hue", String(hue % 360));
  const body = document.createElement("span");
  body.textContent = typeof text === "string" ? text : JSON.stringify(text);
  const line = document.createElement("li");
  line.append(author, body);
  return line;
}

/** @type {RoomState} */
let shown = {};
const plot = new TrafficPlot(element("plot", HTMLCanvasElement));
const likeButton = element("like", HTMLButtonElement);
const messageInput = element("message", HTMLInputElement);

const room = joinRoom("live/demo", {
  onFrame(state, seq) {
    const likes = state.likes ?? 0;
    show("title", state.title ?? "Live room");
    show("likes", likes);
    show("viewers", state.viewers ?? 0);
    show("seq", seq);
    floatHearts(Math.min(12, Math.sqrt(likes - (shown.likes ?? likes)) / 2), 1000);
    // Left alone when it is the same, so that a selection survives the next frame.
    if (JSON.stringify(state.chat) !== JSON.stringify(shown.chat)) {
      element("chat", HTMLElement).replaceChildren(...(state.chat ?? []).map(chatLine));
    }
    shown = state;
  },
  onStatus(status) {
    show("status", status);
    document.body.classList.toggle("live", status === "Live");
    likeButton.disabled = element("send", HTMLButtonElement).disabled = status !== "Live";
  },
  onTraffic: (counter, growth) => plot.add(counter, growth),
});

likeButton.addEventListener("click", () => {
  room.like();
  floatHearts(1, 0);
});

messageInput.placeholder = `Chat as ${guestName}`;
element("composer", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  if (messageInput.value.trim() !== "") {
    room.say({ name: guestName, text: messageInput.value.trim() });
  }
  messageInput.value = "";
});

function drawTraffic() {
  plot.draw();
  show("updates-rate", plot.rate("updates"));
  show("frames-rate", plot.rate("frames"));
  setTimeout(() => requestAnimationFrame(drawTraffic), calm.matches ? 1000 : 40);
}
drawTraffic();
