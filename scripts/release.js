// Publishes each package whose version the registry does not have yet. Running it again finishes what it began.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { refusalOf } from "./private-registry.js";
import { packAll, publishedPackages, ROOT, run, stop } from "./workspace.js";

const options = { registry: { type: "string" }, tag: { type: "string" }, "dry-run": { type: "boolean" } };
const { registry, tag, "dry-run": dryRun } = parseArgs({ options }).values;
const refusal = refusalOf(registry);
if (refusal) stop(refusal);
if (readdirSync(join(ROOT, ".changeset")).some((file) => file.endsWith(".md") && file !== "README.md")) {
  stop("There are changesets that no version holds yet. Run npm run bump, and commit what it changes.");
}

// A scoped registry in some .npmrc would beat --registry alone.
const where = [`--registry=${registry}`, `--@bradk:registry=${registry}`];

function isPublished({ name, version }) {
  const args = ["view", name, "versions", "--json", "--prefer-online", "--fetch-retries=0", ...where];
  const { status, stdout, stderr } = spawnSync("npm", args, { cwd: ROOT, encoding: "utf8" });
  if (status === 0) return [JSON.parse(stdout.trim() || "[]")].flat(2).includes(version);
  return /\bE404\b/.test(stdout + stderr) ? false : stop(`${registry} could not be asked about ${name}.\n${stderr}`);
}

const missing = publishedPackages().flatMap((manifest) => (isPublished(manifest) ? [] : manifest.name));
if (missing.length === 0) console.log(`${registry} has every version already.`);
for (const { name, tarball } of missing.length > 0 ? packAll() : []) {
  const flags = [...where, ...(tag ? [`--tag=${tag}`] : []), ...(dryRun ? ["--dry-run"] : []), "--loglevel=warn"];
  if (missing.includes(name)) run("npm", ["publish", tarball, ...flags]);
}
