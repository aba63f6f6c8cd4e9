// The page loads MQTT.js with a script tag, which defines this global.
declare const mqtt: typeof import("mqtt").default;
