import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startModelServer, TestClient } from "@bradk/testing";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { publishedPackages, ROOT } from "../../../scripts/workspace.js";
import {
  folder,
  installedIn,
  scratch,
  sh,
  snapshot,
  start,
  startPrivateRegistry,
  startPublicRegistry,
  stopAll,
  tool,
} from "./rig.js";

const json = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const { packageManager } = json(ROOT, "package.json");
const pnpm = `npx -y ${packageManager}`;
const ANSWER = /^It is .*\d\d:\d\d:\d\d GMT\+9$/;
const NOT_FOR_A2A_ONLY =
  /^(@modelcontextprotocol\/|@bradk\/(mcp|store-postgres|telemetry|ui-bridge)|(pg|better-sqlite3|ollama)$|@anthropic-ai\/|@google\/|@langchain\/(anthropic|deepseek|google|ollama))/;

let model;
let registry;
let publicRegistry;
let clone;
/** The installed command. */
let bradk;
/** For installs: the stand-in is the default registry, and no compiler can be found. */
let installing;

beforeAll(async () => {
  model = await startModelServer(({ messages, tools }) => {
    const last = messages.at(-1);
    if (last.role === "tool") return `It is ${last.text}`;
    return tools.length > 0 ? { toolCalls: [{ name: "current_time", args: { timeZone: "Asia/Tokyo" } }] } : "Tokyo.";
  });
  [registry, publicRegistry, clone] = await Promise.all([
    startPrivateRegistry(),
    startPublicRegistry(),
    snapshot("clone"),
  ]);
  installing = {
    npm_config_registry: publicRegistry.url,
    XDG_CACHE_HOME: join(scratch, "cache"),
    CC: "false",
    CXX: "false",
    MAKE: "false",
  };

  await sh(clone, "npm run setup");
  writeFileSync(join(clone, ".changeset/test.md"), '---\n"@bradk/core": minor\n---\n\nSomething new.\n');
  appendFileSync(join(clone, ".npmrc"), registry.npmrc);
  const early = await start(clone, `node scripts/release.js --registry ${registry.url}`).done;
  if (!early.output.includes("npm run bump")) throw new Error(`A release went ahead before the bump:\n${early.output}`);
  await sh(clone, "npm run bump");
  await sh(clone, `npm run release -- --registry ${registry.url}`);

  await sh(scratch, `npm install --global --prefix global @bradk/cli --@bradk:registry=${registry.url}`, installing);
  bradk = join(scratch, "global/bin/bradk");
});

afterAll(async () => {
  await Promise.all([stopAll(), model?.close()]);
  if (!process.env.KEEP_PACKAGING) rmSync(scratch, { recursive: true, force: true });
});

/** Starts an agent on the scripted model, and gives `use` a client of it. */
async function withAgent(directory, command, use, provider = "openai") {
  const env = { MODEL: `${provider}:scripted`, BASE_URL: model.baseUrl, HOST: "127.0.0.1", PORT: "0", MCP_PORT: "0" };
  const agent = start(directory, command, env);
  try {
    const [, port] = await agent.prints(/serving A2A at http:\/\/[^:]+:(\d+)/);
    return await use(new TestClient(`http://127.0.0.1:${port}`));
  } finally {
    await agent.stop();
  }
}

const ask = (client) => client.send("What time is it in Tokyo?");

/** The script of the page that an agent with `console: true` serves. */
async function consoleScript({ url }) {
  const page = `${url}/bradk/console`;
  const [, script] = /<script type="module" src="([^"]+)"/.exec(await (await fetch(page)).text());
  return (await fetch(new URL(script, page))).text();
}

/** The events of one run at an agent with `front-ends: [ag-ui]`. */
async function askOverAgUi({ url }) {
  const messages = [{ id: "1", role: "user", content: "What time is it in Tokyo?" }];
  const body = JSON.stringify({ threadId: "1", runId: "1", messages });
  return (
    await fetch(`${url}/ag-ui`, { method: "POST", headers: { "content-type": "application/json" }, body })
  ).text();
}

/** Turns on a front end, runs the install that the failed start suggests, and returns that command. */
async function addUiBridge(project, command, config = "config.yaml") {
  appendFileSync(join(project, config), "\nfront-ends: [ag-ui]\n");
  const { output } = await start(project, command, { ...model.env, PORT: "0" }).done;
  const [, install] = /@bradk\/ui-bridge is not installed\. Run: (.+)/.exec(output) ?? expect.fail(output);
  await sh(project, install.replace(/^pnpm/, pnpm), installing);
  return install;
}

/** The links in the installed READMEs that lead to no file. */
function deadLinks(project) {
  const scope = join(project, "node_modules/@bradk");
  const links = readdirSync(scope).flatMap((name) =>
    [...readFileSync(join(scope, name, "README.md"), "utf8").matchAll(/\]\((?!\w+:)([^)#]+)/g)].map(([, path]) =>
      join(scope, name, path),
    ),
  );
  expect(links.length).toBeGreaterThan(3);
  return links.filter((path) => !existsSync(path));
}

/** Asks, restarts the agent, and returns the task as the new process has it. */
async function askAcrossRestart(directory, command, provider) {
  const { id } = await withAgent(directory, command, ask, provider);
  return withAgent(directory, command, (client) => client.get(id), provider);
}

/** Follows the Dockerfile's last stage in a folder that has no node_modules above it. Returns it, and the command. */
function imageOf(project, name) {
  const image = folder(name);
  const stage = readFileSync(join(project, "Dockerfile"), "utf8")
    .split(/^FROM /m)
    .at(-1);
  for (const [, sources, to] of stage.matchAll(/^COPY (?:--from=build \/app\/)?(.+) (\S+)$/gm)) {
    for (const source of sources.split(" "))
      cpSync(join(project, source), join(image, to, to.endsWith("/") ? source : ""), { recursive: true });
  }
  // With an argument, as BubbleRAN's operator passes one.
  return [image, [...JSON.parse(/^ENTRYPOINT (.+)$/m.exec(stage)[1]), name].join(" ")];
}

describe.concurrent("outside the checkout", () => {
  it.for([
    ["npm start", "readme"],
    ["npx -y pnpm@12.30.1 install && npx -y pnpm@12.30.1 --filter rng-agent dev", "dev"],
  ])("in a fresh clone, %s serves an agent that answers the README's curl", async ([command, name], { expect }) => {
    const fresh = await snapshot(name);
    const [curl] = /^curl -N .*?^}'$/ms.exec(readFileSync(join(fresh, "README.md"), "utf8"));
    const agent = start(fresh, command, { PORT: "0", MCP_PORT: "0" });
    const [, port] = await agent.prints(/The RNG Agent is at http:\/\/localhost:(\d+)/);
    const stream = await sh(fresh, curl.replace("9900", port));
    await agent.stop();
    expect(stream).toMatch(/"kind":"artifact-update".*\n\n.*"state":"completed"/);
  });

  it("from a git URL, with pnpm, an agent answers", async ({ expect }) => {
    const page = readFileSync(join(ROOT, "docs/publishing.md"), "utf8").split("## From a git URL")[1];
    const commit = (await sh(clone, "git rev-parse HEAD")).trim();
    const recipe = /```sh\n(.*?)```/s.exec(page)[1].replace(/git\+https:.+COMMIT/, `git+file://${clone}#${commit}`);
    const project = folder("from-git", {
      "package.json": { type: "module" },
      "recipe.sh": recipe.replace("for name in ", "$&console ").replace("pnpm add ", '$&"$from/console" '),
      "config.yaml": "console: true",
      "agent.json": { name: "From Git", description: "" },
      "main.js": `import { AgentApplication } from "@bradk/a2a-server";
        import { Agent } from "@bradk/prebuilt";
        await new AgentApplication({ graph: new Agent() }).run();`,
    });
    await sh(project, `npx -y -p ${packageManager} -c "sh -e recipe.sh"`, installing);
    expect(await withAgent(project, "node main.js", consoleScript)).toContain("Retry from the failure");
    expect((await askAcrossRestart(project, "node main.js")).text).toBe("Tokyo.");
    expect(await addUiBridge(project, "node main.js")).toContain(`#${commit}`);
    expect(await withAgent(project, "node main.js", askOverAgUi)).toContain('"RUN_FINISHED"');
    expect(deadLinks(project)).toEqual([]);
  });

  it("from the registry, with npm, a simple agent works, and has nothing that A2A alone does not need", async ({
    expect,
  }) => {
    await sh(scratch, `${bradk} init simple --registry ${registry.url} --install`, installing);
    const project = join(scratch, "simple");
    expect(await sh(project, "npm test")).toMatch(/pass 1\b/);
    await sh(project, "npm run typecheck");
    const shown = await withAgent(project, "npm start", ({ url }) =>
      sh(project, `${bradk} chat ${url} "Time in Tokyo?" --json`),
    );
    expect(JSON.parse(shown).text).toMatch(ANSWER);
    const scripted = { MODEL: "openai:scripted", BASE_URL: model.baseUrl, PORT: "0" };
    expect(await sh(project, "npm run eval", scripted)).toContain("1 passed, 0 failed");
    // The global command has no provider of its own, so this passes only if it hands over to the project's.
    expect(await sh(project, `${bradk} doctor`, scripted)).toContain("No faults found.");

    expect(installedIn(project)).toContain("fastify");
    expect(installedIn(project).filter((name) => NOT_FOR_A2A_ONLY.test(name))).toEqual([]);
    expect((await askAcrossRestart(project, "npm start")).text).toMatch(ANSWER);

    appendFileSync(join(project, "config.yaml"), "\nconsole: true\n");
    expect(await addUiBridge(project, "npm start")).toBe("npm install @bradk/ui-bridge");
    const [events, script] = await withAgent(project, "npm start", (client) =>
      Promise.all([askOverAgUi(client), consoleScript(client)]),
    );
    expect(events).toMatch(/"current_time".*"TEXT_MESSAGE_CONTENT".*"RUN_FINISHED"/s);
    expect(script).toContain("Retry from the failure");
    expect(deadLinks(project)).toEqual([]);
  });

  it("from the registry, with pnpm, an agent with no code works, and brings nothing that it does not need", async ({
    expect,
  }) => {
    await sh(scratch, `${bradk} init plain --template no-code --registry ${registry.url}`);
    const project = join(scratch, "plain");
    await sh(project, `${pnpm} install`, installing);
    expect(await sh(project, `${pnpm} test`)).toMatch(/pass 1\b/);
    expect((await withAgent(project, `${pnpm} start`, ask)).text).toBe("Tokyo.");
    expect(installedIn(project)).toContain("fastify");
    expect(installedIn(project).filter((name) => NOT_FOR_A2A_ONLY.test(name))).toEqual([]);
  });

  it("from a fresh clone, with pnpm, a graph works on SQLite, and so does its bundle", async ({ expect }) => {
    await snapshot("fresh");
    // The path is relative to where the command is typed.
    await sh(scratch, "npm --prefix fresh run bradk -- init from-clone --template graph --store sqlite");
    const project = join(scratch, "from-clone");
    await sh(project, `${pnpm} install`, installing);
    expect(await sh(project, `${pnpm} test`)).toMatch(/pass 1\b/);
    appendFileSync(join(project, "config.yaml"), "\nconsole: true\n");
    await sh(project, `${pnpm} typecheck && ${pnpm} build`);
    for (const place of [[project, `${pnpm} start`], imageOf(project, "console-image")]) {
      expect(await withAgent(...place, consoleScript)).toContain("Retry from the failure");
    }
    expect((await askAcrossRestart(project, `${pnpm} start`)).text).toMatch(ANSWER);
    expect((await askAcrossRestart(...imageOf(project, "graph-image"))).text).toMatch(ANSWER);
    // A fabric's collector goes into every agent's mounted config, whether or not the image can export traces.
    const [app, command] = imageOf(project, "mounted-image");
    const telemetry = { output: [{ type: "console" }] };
    writeFileSync(join(app, "config.yaml"), JSON.stringify({ telemetry, console: false }));
    expect(await withAgent(app, command, consoleScript)).toContain("Retry from the failure");

    expect(await addUiBridge(project, `${pnpm} start`)).toMatch(/^pnpm add \.\/vendor\//);
    expect(await withAgent(project, `${pnpm} start`, askOverAgUi)).toContain('"RUN_FINISHED"');
  });

  it("from tarballs, with npm, a team with a new agent passes its test, and its one image runs an agent", async ({
    expect,
  }) => {
    await sh(scratch, `${bradk} init team --template team --tarballs clone/dist/tarballs --install`, installing);
    const project = join(scratch, "team");
    await sh(project, `${bradk} add agent notes`);
    expect(await sh(project, "npm test")).toMatch(/pass 1\b/);
    expect(deadLinks(project)).toEqual([]);

    const config = "agents/notes/config.yaml";
    writeFileSync(join(project, config), "console: true");
    expect(await addUiBridge(project, "npm start -- --only notes", config)).toMatch(/^npm install \.\/vendor\//);
    await sh(project, "npm run typecheck && npm run build");
    // The argument of the image's command is the name of its folder here.
    const [image, command] = imageOf(project, "notes");
    await withAgent(image, `TEAM_LEAD_TOKEN=of-lead TEAM_TRIAGE_TOKEN=of-triage ${command}`, async (anyone) => {
      expect(await consoleScript(anyone)).toContain("Retry from the failure");
      await expect(ask(anyone)).rejects.toThrow(/401|credential/);
      expect((await ask(new TestClient(anyone.url, { token: "of-triage" }))).text).toBe("Tokyo.");
    });
  });

  it("from tarballs, with npm, the Dockerfile's steps give an agent on SQLite, with nothing compiled", async ({
    expect,
  }) => {
    const flags = "--template no-code --store sqlite --provider anthropic --mcp --tarballs clone/dist/tarballs";
    await sh(scratch, `${bradk} init packed ${flags}`);
    const project = join(scratch, "packed");
    const [, firstStage] = readFileSync(join(project, "Dockerfile"), "utf8")
      .replaceAll("\\\n", "")
      .split(/^FROM /m);
    for (const [, command] of firstStage.matchAll(/^RUN (?:--mount\S+)?(.+)$/gm))
      await sh(project, command, installing);
    expect(await sh(project, "npm test")).toMatch(/pass 1\b/);
    const image = imageOf(project, "packed-image");
    expect((await askAcrossRestart(...image, "anthropic")).text).toBe("Tokyo.");
    const open = await start(...image, { HOST: "0.0.0.0", PORT: "0", MCP_PORT: "0" }).done;
    expect(open).toMatchObject({ code: 1, output: expect.stringContaining("BRADK_AUTH_TOKEN") });
    expect(await sh(project, "find node_modules -name binding.gyp -o -name '*.o'")).toBe("");
  });

  it("a user of llm and prebuilt gets no server", async ({ expect }) => {
    const project = folder("library", {
      "package.json": { type: "module" },
      ".npmrc": `@bradk:registry=${registry.url}`,
      "main.js": 'import { Agent } from "@bradk/prebuilt"; console.log(await new Agent().run("Capital of Japan?"));',
    });
    await sh(project, "npm install @bradk/llm @bradk/prebuilt", installing);
    expect(await sh(project, "node main.js", model.env)).toBe("Tokyo.\n");
    expect(installedIn(project)).toContain("@bradk/core");
    expect(installedIn(project).filter((name) => /^(fastify|@a2a-js\/|@modelcontextprotocol\/)/.test(name))).toEqual(
      [],
    );
  });

  it.for(publishedPackages())(
    "$name passes publint and attw, and holds only what users need",
    async ({ name }, { expect }) => {
      const prefix = name.slice(1).replace("/", "-");
      const tarballs = join(clone, "dist/tarballs");
      const tarball = readdirSync(tarballs).find((file) => new RegExp(`^${prefix}-\\d`).test(file));
      await sh(tarballs, `"${tool("publint")}" run ${tarball} --strict`);
      // The CLI has no entry point to import.
      if (name !== "@bradk/cli")
        await sh(tarballs, `"${tool("attw")}" ${tarball} --profile esm-only --no-definitely-typed`);
      expect(await sh(tarballs, `tar -xOzf ${tarball} package/package.json`)).not.toMatch(/"(catalog|workspace):/);
      const files = (await sh(tarballs, `tar -tzf ${tarball}`)).split("\n");
      expect(files).toContain("package/README.md");
      expect(
        files.filter((file) => /\.test(-d)?\.(d\.)?[jt]s$|^package\/test\/|\.env$|node_modules/.test(file)),
      ).toEqual([]);
    },
  );

  it.for(["rng-agent", "network-team"])("%s passes its cases", async (app, { expect }) => {
    expect(await sh(join(clone, "apps", app), "npm run eval")).toMatch(/[1-9]\d* passed, 0 failed, 0 could not/);
  });
});

describe("publishing", () => {
  it("never looked for one of our packages on the default registry", () => {
    expect(publicRegistry.seen.others).toBeGreaterThan(0);
    expect(publicRegistry.seen.ours).toEqual([]);
  });

  it("gives one package a new minor version without forcing one on the others", () => {
    const minor = (root, name) => json(root, "packages", name, "package.json").version.split(".", 2).join(".");
    const pending = readdirSync(join(ROOT, ".changeset")).filter((file) => /^(?!README).*\.md$/.test(file));
    const asked = pending.map((file) => readFileSync(join(ROOT, ".changeset", file), "utf8")).join();
    const moved = readdirSync(join(ROOT, "packages")).filter((name) => minor(ROOT, name) !== minor(clone, name));
    expect(moved.filter((name) => name === "core" || !asked.includes(`@bradk/${name}`))).toEqual(["core"]);
  });

  it("does nothing a second time, and nothing by another way", async () => {
    expect(await sh(clone, `node scripts/release.js --registry ${registry.url}`)).toContain(
      "has every version already",
    );
    const direct = await start(
      join(clone, "packages/core"),
      `npm publish --@bradk:registry=${registry.url} --registry=${registry.url}`,
    ).done;
    expect(direct).toMatchObject({ code: 1, output: expect.stringContaining("npm run release -- --registry URL") });
  });

  it("runs the built command in a clone", async () => {
    const { bin, version } = json(clone, "packages/cli/package.json");
    expect(await sh(clone, `packages/cli/${bin.bradk} --version`)).toBe(`${version}\n`);
  });
});
