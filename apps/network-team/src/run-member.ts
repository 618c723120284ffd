// Runs one member as this process. main.ts starts four of these; by hand it is `node dist/run-member.js tuning`.
import { application } from "./members.js";

async function run(name: string | undefined): Promise<{ url: string }> {
  if (name === "supervisor" || name === "monitoring" || name === "tuning") return (await application(name)).run();
  if (name !== "network") throw new Error("Name the member to run: supervisor, monitoring, tuning or network.");
  const network = await (await import("./network/server.js")).serveNetwork(process.env);
  console.log(`The simulated network is serving MCP at ${network.url}`);
  return network;
}

// No member outlives main.ts, even if that is killed outright.
process.on("disconnect", () => process.exit(1));
const { url } = await run(process.argv[2]).catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
process.send?.(url);
