import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readTeam } from "@bradk/a2a-server/team";
import { startMockAgent } from "@bradk/testing";
import { describe, expect, it } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { withSavedTokens } from "../src/team/saved-tokens.js";
import { card, folder, inProcess, kept } from "./rig.js";

/** Every file under `directory`, byte for byte. */
const contents = (directory) =>
  Object.fromEntries(
    readdirSync(directory, { recursive: true }).map((name) => {
      const path = join(directory, name);
      return [name, statSync(path).isFile() && readFileSync(path, "latin1")];
    }),
  );

async function scaffold(...flags) {
  const directory = join(folder(), "incidents");
  await inProcess([
    "init",
    directory,
    "--template",
    "team",
    "--registry",
    "https://registry.example.test",
    "-y",
    ...flags,
  ]);
  return { directory, read: (file) => readFileSync(join(directory, file), "utf8") };
}

const add = (directory, ...args) => inProcess(["add", "agent", ...args, "--team", directory]);

describe("bradk init --template team", () => {
  it("puts the tokens in a .env that only its owner reads, and in no other file", async () => {
    const { directory, read } = await scaffold();
    const tokens = [...read(".env").matchAll(/^TEAM_(\w+)_TOKEN=(\w{48})$/gm)];
    expect(tokens.map(([, name]) => name)).toEqual(["ENGINEER", "LEAD", "TRIAGE"]);
    expect(statSync(join(directory, ".env")).mode & 0o077).toBe(0);
    const { ".env": _env, ...others } = contents(directory);
    for (const [, , token] of tokens) expect(JSON.stringify(others)).not.toContain(token);
    for (const file of [".gitignore", ".dockerignore"]) expect(read(file)).toMatch(/^(\*\*\/)?\.env$/m);
  });

  it.each(["sqlite", "postgres", "memory"])(
    "on %s, deploys each agent from one image, a new one too",
    async (store) => {
      const { directory, read } = await scaffold("--store", store);
      writeFileSync(
        join(directory, "kubernetes.yaml"),
        read("kubernetes.yaml").replaceAll("incidents:0", "hub.test/incidents:0"),
      );
      await add(directory, "log-reader");
      const objects = parseAllDocuments(read("kubernetes.yaml")).map((document) => document.toJS());
      const all = (wanted) => objects.filter(({ kind }) => kind === wanted);
      const agents = ["triage", "diagnosis", "remedy", "log-reader"];
      expect(all("Deployment").map(({ spec }) => spec.template.spec.containers[0])).toMatchObject(
        agents.map((agent) => ({ image: "hub.test/incidents:0.1.0", args: [agent] })),
      );
      expect(Object.values(all("ConfigMap")[0].data).slice(1)).toEqual(
        all("Service").map(({ metadata }) => `http://${metadata.name}:9900`),
      );
      expect(all("PersistentVolumeClaim")).toHaveLength(store === "sqlite" ? 4 : 0);
    },
  );

  it("on Postgres, shares no schema with another team that has the same agents", async () => {
    const { read } = await scaffold("--store", "postgres");
    expect(parse(read("team.yaml")).config.persistence.schema).toBe("incidents");
  });

  it("has manifests for BubbleRAN's operator, in which each agent gets only its own tokens", async () => {
    const { directory } = await scaffold();
    const { deploymentModes } = parse((await inProcess(["manifest", "composition-model", directory])).stdout);
    expect(deploymentModes.remedy).toMatchObject({ imageTag: "incidents:0.1.0", args: ["remedy"] });
    expect(deploymentModes.remedy.env.map(({ name }) => name)).toEqual(["TEAM_TRIAGE_TOKEN", "CONFIG_PATH"]);
    const { spec } = parse((await inProcess(["manifest", "aifabric", directory])).stdout);
    expect(spec.agents.map(({ internal }) => [internal.model, internal.dependencies])).toEqual([
      ["incidents/triage", ["diagnosis", "remedy"]],
      ["incidents/diagnosis", undefined],
      ["incidents/remedy", undefined],
    ]);
  });
});

describe("bradk add agent", () => {
  const NEW = "b: { description: Helps. }";
  it.each([
    [
      "# Ours\nagents:\n    a:   # the boss\n        calls: [ 'z' ]  # few\n    z:\n\n# Who\ncallers: {x: }",
      `# Ours\nagents:\n    a:   # the boss\n        calls: [ 'z', b ]  # few\n    z:\n    ${NEW}\n\n# Who\ncallers: {x: }`,
    ],
    [
      "agents:\n  a:\n    calls:\n    - z # one\n  z: {}",
      `agents:\n  a:\n    calls:\n    - z # one\n    - b\n  z: {}\n  ${NEW}`,
    ],
    [
      "agents:\n  a:\n    description: |\n      Leads.\n",
      `agents:\n  a:\n    description: |\n      Leads.\n    calls: [b]\n  ${NEW}\n`,
    ],
    ["\uFEFFagents:\r\n  a: # alone\r\n", `\uFEFFagents:\r\n  a: { calls: [b] } # alone\r\n  ${NEW}\r\n`],
    ["agents:\r  a:\r", `agents:\r  a: { calls: [b] }\r  ${NEW}\r`],
    ["agents:\n  a:\n    calls:\n", `agents:\n  a:\n    calls: [b]\n  ${NEW}\n`],
    ['{"agents": {"a": {"calls": []}}}', `{"agents": {"a": {"calls": [b]}, ${NEW}}}`],
  ])("only inserts into %j", async (before, after) => {
    const directory = folder({ "team.yaml": before });
    await add(directory, "b", "--description", "Helps.");
    expect(readFileSync(join(directory, "team.yaml"), "utf8")).toBe(after);
  });

  it("keeps a description as text, in YAML and in code, and a file in UTF-16", async () => {
    const directory = folder();
    writeFileSync(join(directory, "team.yaml"), "\uFEFFagents:\n  a:\n  z:\n", "utf16le");
    const description = 'Says "hi": } `${x}`\n# é';
    await add(directory, "no", "--description", description, "--called-by", "z");
    expect((await readTeam(directory)).members.slice(1)).toMatchObject([
      { calls: ["no"] },
      { name: "no", description },
    ]);
    expect(readFileSync(join(directory, "agents/no/agent.ts"), "utf8")).toContain(JSON.stringify(description).slice(1));
  });

  const team = "agents: { a: , z: }\nservers: [net]\ncallers: { lead: }";
  it.each([
    [["z"], {}, /already has the agent z/],
    [["net"], {}, /already has the server net/],
    [["lead"], {}, /already has the caller lead/],
    [["../B"], {}, /lowercase letters/],
    [["b", "--called-by", "net"], {}, /one of: a, z\./],
    [["b"], { "agents/b/notes.txt": "mine" }, /agents.b exists/],
    [["b"], { "kubernetes.yaml": "a: [" }, /kubernetes.yaml is not valid YAML/],
    [["b"], { "team.yaml": "agents:\n  a: &same { calls: [] }\n  z: *same" }, /cannot be added to safely/],
    [["b"], { agents: "a file" }, /ENOTDIR|Nothing was changed/],
  ])("refuses %j with %j, and changes nothing", async (args, files, message) => {
    const directory = folder({ "team.yaml": team, ...files });
    const before = contents(directory);
    await expect(add(directory, ...args)).rejects.toThrow(message);
    expect(contents(directory)).toEqual(before);
  });

  it.skipIf(process.getuid?.() === 0)("takes back what it wrote when the last file cannot be written", async () => {
    const { directory } = await scaffold();
    chmodSync(join(directory, "kubernetes.yaml"), 0o444);
    const before = contents(directory);
    await expect(add(directory, "b")).rejects.toThrow("Nothing was changed");
    expect(contents(directory)).toEqual(before);
  });

  it("says how to make a team of a project that is one agent", async () => {
    await expect(add(folder({ "agent.json": {} }), "b")).rejects.toThrow(/one agent.*--template team/s);
  });
});

it.each(["agents: { a: }", "kind: Group"])("bradk doctor takes a lone agent under %j for one", async (team) => {
  const directory = folder({ "team.yaml": team, "agents/a/agent.json": card });
  const { stdout } = await inProcess(["doctor", join(directory, "agents/a"), "--no-model-call"]);
  expect(stdout).toMatch(/^ok +config: valid\nok +card: Test Agent/);
});

describe("a team's tokens", () => {
  const files = { "team.yaml": "agents: { a: }\ncallers: { lead: , ops: }", ".env": "# Mine\r\nTEAM_OPS_TOKEN=chosen" };

  it("are added to .env once, which git is made to ignore and only its owner may read", async () => {
    const directory = folder(files);
    const team = await readTeam(directory);
    const { TEAM_LEAD_TOKEN } = await withSavedTokens(team);
    await withSavedTokens(team);
    expect(contents(directory)).toMatchObject({
      ".env": `${files[".env"]}\r\nTEAM_LEAD_TOKEN=${TEAM_LEAD_TOKEN}\r\n`,
      ".gitignore": ".env\n",
    });
    expect(statSync(join(directory, ".env")).mode & 0o077).toBe(0);
  });

  it("are not written to a .env that git tracks", async () => {
    const cwd = folder(files);
    for (const args of [
      ["init", "-q"],
      ["add", "-f", ".env"],
    ])
      execFileSync("git", args, { cwd });
    await expect(withSavedTokens(await readTeam(cwd))).rejects.toThrow("git rm --cached .env");
    expect(readFileSync(join(cwd, ".env"), "utf8")).toBe(files[".env"]);
  });

  it("are sent by --as, which names the callers for one that there is not", async () => {
    const agent = await kept(startMockAgent(() => "Hello."));
    const chat = (caller) => inProcess(["chat", agent.url, "Hi", "--as", caller, "--team", folder(files)]);
    await chat("ops");
    expect(agent.requests.at(-1).headers.authorization).toBe("Bearer chosen");
    await expect(chat("a")).rejects.toThrow("It has: lead, ops.");
    await expect(chat("lead")).rejects.toThrow(/TEAM_LEAD_TOKEN is not set, here or in .*\.env/);
  });
});
