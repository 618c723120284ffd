// Counts what this process writes to files: all that it passes to write(2) and its kin, less what its sockets sent.
// `write_bytes` will not do. It counts whole pages of the page cache, which may be 2 MB each.
import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";

const open = new Set();
let sentByClosed = 0;

function follow({ socket }) {
  if (open.has(socket)) return;
  open.add(socket);
  socket.once("close", () => {
    open.delete(socket);
    sentByClosed += socket.bytesWritten;
  });
}

subscribe("net.client.socket", follow);
subscribe("net.server.socket", follow);

export function fileBytes() {
  const all = Number(/^wchar: (\d+)/m.exec(readFileSync("/proc/self/io", "utf8"))[1]);
  return open.values().reduce((rest, socket) => rest - socket.bytesWritten, all - sentByClosed);
}
