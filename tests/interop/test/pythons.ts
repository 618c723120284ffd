import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

export const run = promisify(execFile);
export const SCRIPTS = join(import.meta.dirname, "../python");
export const KITS = ["2026.3", "2026.10"];
const VENVS = [...KITS, "google-adk"];
const CACHE = join(import.meta.dirname, "../node_modules/.cache/python");

const requirementsOf = (kit) => join(SCRIPTS, `${KITS.includes(kit) ? "bat-adk-" : ""}${kit}.txt`);
const venvOf = (kit) =>
  join(
    CACHE,
    `${kit}-${createHash("sha256")
      .update(readFileSync(requirementsOf(kit)))
      .digest("hex")
      .slice(0, 12)}`,
  );
const works = (python) =>
  run(python, ["-c", "import ensurepip"]).then(
    () => true,
    () => false,
  );

/** The interpreter that has this release of the Python kit, or "google-adk". */
export const pythonOf = (kit) => join(venvOf(kit), "bin/python");

async function python312() {
  const fromConda = join(CACHE, "3.12/bin/python");
  for (const python of ["python3.12", fromConda]) if (await works(python)) return python;
  await run("micromamba", ["create", "-qy", "-p", join(CACHE, "3.12"), "-c", "conda-forge", "python=3.12"]).catch(
    (cause) => {
      throw new Error("The interop suite needs python3.12, or micromamba to install it, on the PATH.", { cause });
    },
  );
  return fromConda;
}

/** Makes each kit's venv, unless it is there from an earlier run. */
export async function installPythonPeers() {
  const missing = VENVS.filter((kit) => !existsSync(join(venvOf(kit), "ready")) || !existsSync(pythonOf(kit)));
  if (missing.length === 0) return;
  console.log(`Installing ${missing.join(", ")} into ${CACHE}`);
  const tools = join(CACHE, "uv");
  await run(await python312(), ["-m", "venv", "--clear", tools]);
  await run(join(tools, "bin/pip"), ["install", "-q", "uv"]);
  const uv = (...args) => run(join(tools, "bin/uv"), ["-q", ...args]);
  for (const kit of missing) {
    rmSync(venvOf(kit), { recursive: true, force: true });
    await uv("venv", "-p", join(tools, "bin/python"), venvOf(kit));
    await uv("pip", "install", "-p", pythonOf(kit), "-r", requirementsOf(kit));
    writeFileSync(join(venvOf(kit), "ready"), "");
  }
}
