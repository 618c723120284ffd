import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { installPythonPeers, run } from "./pythons.js";

const NODE_PEERS = join(import.meta.dirname, "../node");

/** Installs node/'s own lockfile, unless an earlier run has. It is no part of the workspace. */
async function installNodePeers() {
  const wanted = join(NODE_PEERS, "package-lock.json");
  const installed = join(NODE_PEERS, "node_modules/.installed.json");
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(wanted))) return;
  console.log(`Installing the JavaScript peers into ${NODE_PEERS}`);
  await run("npm", ["ci", "--prefix", NODE_PEERS, "--prefer-offline"]);
  copyFileSync(wanted, installed);
}

/** Vitest's global set-up. */
export default async function install() {
  await Promise.all([installPythonPeers(), installNodePeers()]);
}
