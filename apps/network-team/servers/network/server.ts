export { serveNetwork as default } from "../../src/network/server.js";
