// Runs one program as this process: `launch NAME ROUTES`. It is the one entry of the bundle that holds them all.
import { redirectPorts } from "../src/ports.js";

const PROGRAMS = {
  "rng-agent/src/main.ts": () => import("../fixtures/0.1.0/rng-agent/src/main.js"),
  "examples/README-1.ts": () => import("../fixtures/0.1.0/examples/README-1.js"),
  "examples/docs-concepts-1.ts": () => import("../fixtures/0.1.0/examples/docs-concepts-1.js"),
  "examples/docs-concepts-4.ts": () => import("../fixtures/0.1.0/examples/docs-concepts-4.js"),
  "examples/docs-security-1.ts": () => import("../fixtures/0.1.0/examples/docs-security-1.js"),
  "examples/docs-workflows-2.ts": () => import("../fixtures/0.1.0/examples/docs-workflows-2.js"),
  "examples/packages-a2a-server-README-1.ts": () =>
    import("../fixtures/0.1.0/examples/packages-a2a-server-README-1.js"),
};

const [name, routes] = process.argv.slice(2);
const ports = {};
redirectPorts({
  routes: new Map(JSON.parse(routes)),
  onListening(asked, port) {
    ports[asked] = port;
  },
});
process.on("disconnect", () => process.exit(1));
await PROGRAMS[name]();
process.send(ports);
