import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";

export const ROOT = join(import.meta.dirname, "../../..");
const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
const FROM_SOURCE = ["--import", TSX, "--conditions=@bradk/source", join(ROOT, "packages/cli/src/main.ts")];

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
  if (!found) throw new Error("There is no Chromium on PATH. Install it, or set CHROMIUM to its executable.");
  return found;
}

let browser;
beforeAll(async () => {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  browser = await chromium.launch({ executablePath: findChromium(), args });
});
afterAll(() => browser?.close());

/** Runs `bradk dev` until the test ends, and opens its page. The test fails on a page error or an outside request. */
export async function playground(args, { env = {}, ...options } = {}) {
  const child = spawn(process.execPath, [...FROM_SOURCE, "dev", "--port", "0", ...args], {
    cwd: ROOT,
    env: { ...process.env, BRADK_TOKEN: "", PORT: "0", MCP_PORT: "0", ...env },
  });
  const closed = once(child, "close");
  onTestFinished(async () => {
    child.kill();
    await closed;
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));
  const printed = (pattern) =>
    vi.waitFor(() => pattern.exec(output)?.[1] ?? Promise.reject(new Error(`No ${pattern} in: ${output}`)), 120_000);
  const url = await printed(/playground is at (\S+)\n/);

  const context = await browser.newContext({ viewport: { width: 1440, height: 940 }, ...options });
  const faults = [];
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await context.route(
    ({ origin }) => origin !== url,
    (route) => {
      faults.push(`outside request to ${route.request().url()}`);
      return route.abort();
    },
  );
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.message));
  // Whatever the content security policy has to block is reported here.
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  await page.goto(url);
  await page.getByText("Connected").waitFor({ timeout: 120_000 });

  const chat = page.getByRole("log");
  return {
    page,
    chat,
    printed,
    button: (name) => page.getByRole("button", { name, exact: true }),
    shows: (text, within = chat) => expect.poll(() => within.innerText()).toMatch(text),
    async say(text) {
      await page.getByLabel("Message").fill(text);
      await page.keyboard.press("Enter");
    },
    /** With SCREENSHOTS set to a folder, saves the page there. */
    async screenshot(name) {
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
    },
  };
}
