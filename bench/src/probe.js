// Loaded into every server ahead of its own code, to report what the process has used.
import { readFileSync } from "node:fs";

const fileWrites = process.env.COUNT_FILE_WRITES && (await import("./growth/file-writes.js"));

/** On Linux, `maxRSS` starts at the parent's RSS, which may be the greater. */
function peakRssKb() {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS;
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))[1]);
}

process.on("message", async (request) => {
  if (request === "heap") {
    // Finalizers free more after the first collection.
    for (let round = 0; round < 3; round++) await new Promise((next) => setTimeout(next, 100, globalThis.gc()));
  }
  const { user, system } = process.cpuUsage();
  const { rss, heapUsed } = process.memoryUsage();
  process.send({
    cpuMs: (user + system) / 1000,
    rssMb: rss / 2 ** 20,
    peakRssMb: peakRssKb() / 2 ** 10,
    fileBytes: fileWrites?.fileBytes(),
    heapMb: heapUsed / 2 ** 20,
  });
});

// However the benchmark ends, its servers end with it.
process.on("disconnect", () => process.exit());
