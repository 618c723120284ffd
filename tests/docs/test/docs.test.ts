import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { AgentConfig } from "@bradk/core";
import { expect, onTestFinished, test } from "vitest";

const here = resolve(import.meta.dirname, "..");
const root = resolve(here, "../..");
const read = (path) => readFileSync(join(root, path), "utf8");
const inside = (folder) => readdirSync(join(root, folder)).map((name) => `${folder}/${name}`);

const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...inside("docs"),
  ...[...inside("packages"), ...inside("apps")].map((folder) => `${folder}/README.md`),
].filter((path) => path.endsWith(".md"));

const FENCE = /^```(\w*)(?: title="(.*)")?\n([\s\S]*?)^```/gm;
const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(FENCE)].map(([, language, title, code]) => ({ page, language, title, code })),
);

// A listing that has a title is a file of an app, whose own tests compare the two.
test("every TypeScript example compiles", () => {
  const folder = join(here, "examples.tmp");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const examples = blocks.filter(({ language, title }) => language === "ts" && !title);
  for (const [index, { page, code }] of examples.entries())
    writeFileSync(join(folder, `${page.replace(/\W/g, "-")}-${index}.ts`), code);
  const compilerOptions = {
    noEmit: true,
    declaration: false,
    declarationMap: false,
    rootDir: root,
    customConditions: ["@bradk/source"],
  };
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: join(root, "tsconfig.base.json"), compilerOptions, include: ["*.ts"] }),
  );
  const tsc = spawnSync(process.execPath, ["../node_modules/typescript/bin/tsc"], { cwd: folder, encoding: "utf8" });
  expect({ status: tsc.status, stdout: tsc.stdout }).toEqual({ status: 0, stdout: "" });
  expect(examples.length).toBeGreaterThan(20);
}, 180_000);

test("every config example loads, with no warning", async () => {
  const directory = mkdtempSync(join(tmpdir(), "bradk-docs-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const examples = blocks.filter(
    ({ language, code }) =>
      language === "yaml" && !/^(agents|cases|apiVersion|packages|allowBuilds|overrides):/m.test(code),
  );
  const problems = [];
  for (const { page, code } of examples) {
    writeFileSync(join(directory, "config.yaml"), code);
    const env = new Proxy(
      {},
      { get: (_all, name) => (/^(CONFIG|BRADK_)/.test(String(name)) ? undefined : `http://${String(name)}`) },
    );
    const logger = { warn: (_fields, message) => problems.push(`${page}: ${message}`) };
    await AgentConfig.load({ directory, env, logger, connect: false }).catch(({ message }) =>
      problems.push(`${page}: ${message}`),
    );
  }
  expect(problems).toEqual([]);
  expect(examples.length).toBeGreaterThan(3);
});

test("every link leads to a file, and to a heading that is there", () => {
  const prose = (page) => read(page).replace(FENCE, "");
  const anchorsOf = (page) =>
    [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
  expect(inside("docs").filter((page) => page.endsWith(".md") && !read("README.md").includes(`(${page})`))).toEqual([]);
});

test("every config key that has a default, and every error code, is in the manual", () => {
  const { settings } = AgentConfig.from({
    mcpServers: [{ name: "a", command: "a" }],
    remoteAgents: [{ name: "a", url: "http://a" }],
  });
  const { limits, persistence, push, mcpServers, remoteAgents } = settings;
  const keys = [settings, limits, persistence, push, mcpServers[0], remoteAgents[0]].flatMap(Object.keys);
  const manual = read("docs/configuration.md");
  const kebab = (key) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  expect(keys.map(kebab).filter((key) => !manual.includes(`\`${key}\``) && !manual.includes(`### ${key}\n`))).toEqual(
    [],
  );

  const sources = inside("packages").flatMap((folder) =>
    readdirSync(join(root, folder, "src"), { recursive: true }).map((file) => `${folder}/src/${file}`),
  );
  const codes = sources
    .filter((file) => file.endsWith(".ts") && file !== "packages/core/src/errors.ts")
    .flatMap((file) => [...read(file).matchAll(/new BradkError\(\s*"(\w+)"/g)].map(([, code]) => code));
  expect(codes).toContain("budget_exceeded");
  expect([...new Set(codes)].filter((code) => !read("docs/errors.md").includes(`\`${code}\``))).toEqual([]);
});
