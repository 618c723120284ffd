// Loaded into every server ahead of its own code, to report what the process has used.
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
    peakRssMb: process.resourceUsage().maxRSS / 2 ** 10,
    heapMb: heapUsed / 2 ** 20,
  });
});

// However the benchmark ends, its servers end with it.
process.on("disconnect", () => process.exit());
