import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";

export const ROOT = join(import.meta.dirname, "../../..");
const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
const CLI = join(ROOT, "packages/cli/src/main.ts");

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
  if (!found) throw new Error("There is no Chromium on PATH. Install it, or set CHROMIUM to its executable.");
  return found;
}

/** For one test file, which calls this once: a browser, and the ways to open a page in it. */
export function useBrowser() {
  let browser;
  /** One `bradk dev --url`, which outlasts the agents that the file's tests start in turn on its port. */
  let shared;
  beforeAll(async () => {
    const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
    browser = await chromium.launch({ executablePath: findChromium(), args });
  });
  afterAll(() => Promise.all([browser?.close(), shared?.stop()]));

  async function connected(url, options) {
    const opened = await openPage(browser, url, options);
    await opened.page.getByRole("status").getByText("Connected").waitFor({ timeout: 120_000 });
    return opened;
  }
  return {
    visit: (url, options) => openPage(browser, url, options),

    /** Runs `bradk dev` until the test ends, and opens its page. */
    async playground(args, { env, ...options } = {}) {
      const { stop, printed } = startDev(args, env);
      onTestFinished(stop);
      return { ...(await connected(await printed(/playground is at (\S+)\n/), options)), printed };
    },

    /** Starts an agent with `start({ port, name })`, and opens the playground on it. */
    async playgroundOn(start, options) {
      if (!shared) {
        const port = await freePort();
        shared = { port, agents: 0, ...startDev(["--url", `http://127.0.0.1:${port}`]) };
      }
      const { port, printed } = shared;
      const name = `Planner ${++shared.agents}`;
      const [agent, url] = await Promise.all([kept(start({ port, name })), printed(/playground is at (\S+)\n/)]);
      const status = async () => (await fetch(`${url}/api/agent`)).json();
      await expect.poll(status, { interval: 50 }).toMatchObject({ state: "ready", agent: { name } });
      return { ...(await connected(url, options)), agent, port };
    },
  };
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** Closes a server when the test ends. */
export async function kept(starting) {
  const server = await starting;
  onTestFinished(() => server.close());
  return server;
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Runs a TypeScript program on the packages' source. */
export function startProgram(args, env) {
  const child = spawn(process.execPath, ["--import", TSX, "--conditions=@bradk/source", ...args], {
    cwd: ROOT,
    env: { ...process.env, ...env },
  });
  const closed = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  return {
    printed: (pattern) =>
      vi.waitFor(() => pattern.exec(output)?.[1] ?? Promise.reject(new Error(`No ${pattern} in: ${output}`)), 120_000),
    async stop() {
      child.kill();
      await closed;
    },
    async crash() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}

const startDev = (args, env) =>
  startProgram([CLI, "dev", "--port", "0", ...args], { BRADK_TOKEN: "", PORT: "0", MCP_PORT: "0", ...env });

/** The test fails on a page error, an outside request, or anything that the content security policy has to block. */
async function openPage(browser, url, options) {
  // With no GPU, an animation keeps a core busy.
  const defaults = { viewport: { width: 1440, height: 940 }, locale: "en-US", reducedMotion: "reduce" };
  const context = await browser.newContext({ ...defaults, ...options });
  const faults = [];
  const requests = [];
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await context.route(
    ({ origin }) => origin !== new URL(url).origin,
    (route) => {
      faults.push(`outside request to ${route.request().url()}`);
      return route.abort();
    },
  );
  const page = await context.newPage();
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    // Chromium also reports each 401, 404 and outage here, which the tests bring about.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  await page.goto(url);

  const main = page.getByRole("main");
  return {
    page,
    requests,
    chat: page.getByRole("log"),
    panel: page.getByRole("tabpanel"),
    button: (name) => page.getByRole("button", { name, exact: true }),
    region: (name) => page.getByRole("region", { name, exact: true }),
    shows: (text, within = main) => expect.poll(() => within.innerText()).toMatch(text),
    async say(text) {
      await page.getByLabel("Message").fill(text);
      await page.keyboard.press("Enter");
    },
    /** Opens the last row of the timeline that has this text, and returns it. */
    async openRow(text) {
      const row = page
        .locator(".span")
        .filter({ has: page.locator("summary", { hasText: text }) })
        .last();
      await row.locator("summary").click();
      return row;
    },
    /** Whether the page, or its main part, has to be scrolled sideways. */
    overflows: () =>
      page.locator("html, main, .scroller").evaluateAll((all) => all.some((one) => one.scrollWidth > one.clientWidth)),
    /** With SCREENSHOTS set to a folder, saves the page there. */
    async screenshot(name) {
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), caret: "initial" });
    },
  };
}
