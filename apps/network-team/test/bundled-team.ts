import { dirname, join } from "node:path";
import { bundled } from "../../../vitest.bundled.js";

const source = (file) => join(import.meta.dirname, "../src", file);

/** The team's two scripts, as one bundle. */
export async function bundledTeam() {
  const main = await bundled(source("main.ts"), [source("run-member.ts")]);
  return { main, member: join(dirname(main), "run-member.mjs") };
}
