import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";
import { stringify } from "yaml";
import { ROOT } from "../../../scripts/workspace.js";

export const scratch = realpathSync(mkdtempSync(join(tmpdir(), "bradk-packaging-")));
export const tool = (name) => fileURLToPath(new URL(`../node_modules/.bin/${name}`, import.meta.url));

/** A newcomer's environment: nothing that npm, pnpm or vitest added for this run, and no way into the checkout. */
const ADDED =
  /^(npm_(?!config_(registry|cafile|userconfig)$).*|PNPM_.*|INIT_CWD|NODE_(PATH|ENV|OPTIONS)|VITEST.*|BASE_URL|CI)$/i;
const environment = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !ADDED.test(name))),
  PATH: process.env.PATH.split(delimiter)
    .filter((path) => !path.includes("node_modules/.bin"))
    .join(delimiter),
  DO_NOT_TRACK: "1",
  TURBO_TELEMETRY_DISABLED: "1",
  NO_COLOR: "1",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
};

const groups = new Set();

/** Starts a shell command in a process group of its own. */
export function start(cwd, command, env = {}) {
  const child = spawn(command, {
    cwd,
    env: { ...environment, ...env },
    shell: true,
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let output = "";
  let ended = false;
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  const done = once(child, "close").then(([code]) => {
    ended = true;
    groups.delete(stop);
    return { code, output };
  });
  async function stop(signal = "SIGTERM") {
    if (!ended) process.kill(-child.pid, signal);
    await done;
  }
  groups.add(stop);
  const prints = async (pattern) => {
    await vi.waitUntil(() => ended || pattern.test(output), { timeout: 300_000, interval: 50 });
    return pattern.exec(output) ?? Promise.reject(new Error(`${command} ended:\n${output}`));
  };
  return { done, stop, prints };
}

/** Runs a shell command that must succeed, and returns what it printed. */
export async function sh(cwd, command, env = {}) {
  const { code, output } = await start(cwd, command, env).done;
  if (code !== 0) throw new Error(`${command}, in ${cwd}, exited with ${code}:\n${output.slice(-6000)}`);
  return output;
}

export const stopAll = () => Promise.allSettled([...groups].map((stop) => stop("SIGKILL")));

/** A new folder with these files. An object is written as JSON or YAML, by the file's name. */
export function folder(name, files = {}) {
  const directory = join(scratch, name);
  mkdirSync(directory);
  for (const [file, content] of Object.entries(files)) {
    const encode = file.endsWith(".json") ? JSON.stringify : stringify;
    writeFileSync(join(directory, file), typeof content === "string" ? content : encode(content));
  }
  return directory;
}

/** A git repository of the checkout as it is now, uncommitted changes included, with nothing installed or built. */
export async function snapshot(name) {
  const directory = folder(name);
  const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT });
  for (const file of String(listed).split("\0")) {
    if (!file || !existsSync(join(ROOT, file))) continue;
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    cpSync(join(ROOT, file), join(directory, file));
  }
  const identity = "-c user.name=test -c user.email=test@example.test -c commit.gpgsign=false";
  await sh(directory, `git init -q -b main && git add -A && git ${identity} commit -q -m Snapshot`);
  return directory;
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}/`;
}

/** A verdaccio with no uplink, which holds only @bradk packages. `npmrc` logs in to it. */
export async function startPrivateRegistry() {
  const probe = createServer();
  const url = await listening(probe);
  await new Promise((resolve) => probe.close(resolve));
  const config = {
    storage: "./storage",
    auth: { htpasswd: { file: "./htpasswd" } },
    packages: { "@bradk/*": { access: "$all", publish: "$authenticated" } },
    web: { enable: false },
    log: { type: "stdout", level: "warn" },
  };
  const directory = folder("verdaccio", { "config.yaml": config });
  await start(directory, `"${tool("verdaccio")}" --config ./config.yaml --listen ${url}`).prints(/http address/);
  const response = await fetch(`${url}-/user/org.couchdb.user:publisher`, {
    method: "PUT",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ name: "publisher", password: crypto.randomUUID() }),
  });
  return { url, npmrc: `${url.replace("http:", "")}:_authToken=${(await response.json()).token}\n` };
}

/** Stands where the public registry would. It notes and refuses any request for our names, and sends the rest on. */
export async function startPublicRegistry() {
  const upstream = (await sh(scratch, "npm config get registry --loglevel=silent")).trim().replace(/\/$/, "");
  const seen = { ours: [], others: 0 };
  const server = createServer(({ url }, response) => {
    const ours = /^\/(@|%40)?bradk/i.test(url);
    if (ours) seen.ours.push(url);
    else seen.others++;
    response.writeHead(ours ? 404 : 307, { location: upstream + url }).end();
  });
  return { url: await listening(server.unref()), seen };
}

/** The names of all the packages that npm or pnpm installed, at any depth. */
export function installedIn(directory) {
  const list = (path) => (existsSync(path) ? readdirSync(path) : []);
  const namesIn = (modules) =>
    list(modules)
      .filter((entry) => !entry.startsWith("."))
      .flatMap((entry) =>
        entry.startsWith("@") ? list(join(modules, entry)).map((name) => `${entry}/${name}`) : entry,
      );
  const walk = (modules) => namesIn(modules).flatMap((name) => [name, ...walk(join(modules, name, "node_modules"))]);
  const store = join(directory, "node_modules/.pnpm");
  if (!existsSync(store)) return walk(join(directory, "node_modules"));
  return list(store)
    .filter((entry) => entry.includes("@"))
    .map((entry) => /^@?[^@]+/.exec(entry)[0].replace("+", "/"));
}
