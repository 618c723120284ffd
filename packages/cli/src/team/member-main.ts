// The script of a member's process. It is started in the team's folder, with the member's name.
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

// No member outlives the command that started it, even if that is killed outright.
process.on("disconnect", () => process.kill(process.pid, "SIGTERM"));

/** The project's copy, since the member's code uses that one, and bradk may be installed elsewhere. */
function serverPackage(): string {
  try {
    return pathToFileURL(createRequire(resolve("team.yaml")).resolve("@bradk/a2a-server/team")).href;
  } catch {
    console.error("This project has no @bradk/a2a-server that can run a team. Run npm install, or upgrade it.");
    process.exit(1);
  }
}

const { runMember }: typeof import("@bradk/a2a-server/team") = await import(serverPackage());
const { url } = await runMember(process.argv[2]);
if (process.connected) process.send?.(url);
