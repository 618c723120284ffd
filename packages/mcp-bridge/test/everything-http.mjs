// The reference server's own launcher binds every interface and cannot say which port it got.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
};
process.on("disconnect", () => process.exit());
await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");
