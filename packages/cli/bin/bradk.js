#!/usr/bin/env node
// Checked in, so that package managers can link the command before there is a build.
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

/** A project's own copy of the CLI can see that project's providers and stores, which a global one cannot. */
function projectCopy() {
  try {
    return pathToFileURL(createRequire(resolve("package.json")).resolve("@bradk/cli/package.json"));
  } catch {
    return undefined;
  }
}

const manifest = (process.argv[2] !== "init" && projectCopy()) || new URL("../package.json", import.meta.url);
await import(new URL("dist/main.js", manifest).href);
