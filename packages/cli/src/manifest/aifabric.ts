import { dirname, join, resolve } from "node:path";
import { httpUrl, invalidInput } from "../invalid-input.js";
import { modeOf } from "./composition-model.js";
import { Manifest } from "./manifest-file.js";
import { KEY_OF, modelOf } from "./models.js";
import { checkedName, dashed, secretName, serviceName } from "./names.js";
import type { Project } from "./project.js";
import { addressOf, filledIn, isLocal, isPlainUrl } from "./values.js";

/** Options of `bradk manifest aifabric`. */
export interface FabricOptions {
  name?: string;
  namespace?: string;
  imagePullSecret?: string[];
  telemetryEndpoint?: string;
}

/** The providers that the Python kit has too. The operator may refuse another. */
const OPERATORS_PROVIDERS = ["openai", "anthropic", "deepseek", "nvidia", "ollama"];

/** The CompositionModel that runs `project`, from its folder, or its team's or the one above. */
async function compositionOf(project: Project) {
  for (const folder of [project.directory, project.team?.directory ?? dirname(resolve(project.directory))]) {
    const manifest = await Manifest.open("CompositionModel", join(folder, "composition-model.yaml"));
    const mode = modeOf(manifest, project);
    const { metadata, deploymentModes } = manifest.before;
    if (mode) return { name: metadata.name ?? project.name, namespace: metadata.namespace, mode, deploymentModes };
  }
  return { name: (project.team ?? project).name, mode: project.name };
}

type Composition = Awaited<ReturnType<typeof compositionOf>>;

const portOf = (url = "") => httpUrl(filledIn(url) ?? "")?.port || undefined;

/** Puts agents in an AIFabric, with the models, MCP servers and collector that their configs name. */
export class FabricWriter {
  readonly #llms: Manifest["before"]["spec"]["llms"];
  /** The address of each MCP server that this run has added. */
  readonly #servers = new Map<string, string>();

  constructor(
    private readonly manifest: Manifest,
    private readonly projects: Project[],
    private readonly warn: (message: string) => void,
  ) {
    this.#llms = [...manifest.before.spec.llms];
  }

  /** `defaultName` is for a new fabric with no `--name`. */
  async write(options: FabricOptions, defaultName: string): Promise<void> {
    const { manifest, projects } = this;
    const twice = projects.find((project) =>
      projects.some((other) => other !== project && other.name === project.name),
    );
    if (twice) throw invalidInput(`Two folders give the name "${twice.name}". Rename one, or leave it out.`);
    const agents = await Promise.all(
      projects.map(async (project) => ({ project, runBy: await compositionOf(project) })),
    );
    const namespace = agents.find(({ runBy }) => runBy.namespace)?.runBy.namespace ?? "default";
    manifest.identify(options, { name: defaultName, namespace });
    for (const name of options.imagePullSecret ?? [])
      manifest.addEntry(["spec", "imagePullSecrets"], { name: secretName(name, "--image-pull-secret") });
    this.#telemetry(options.telemetryEndpoint);
    const entries = agents.flatMap(({ project, runBy }) => this.#entryOf(project, runBy));
    for (const { name, model, llm, ...lists } of entries) {
      manifest.addEntry(["spec", "agents"], { name, type: "internal" });
      const at = (key: string) => ["spec", "agents", name, "internal", key];
      manifest.add(at("model"), model);
      manifest.set(at("llm"), llm);
      // With no role, an agent's dependencies are just those listed.
      if (!manifest.before.spec.agents.some((agent) => agent.name === name)) manifest.add(at("role"), "none");
      for (const [key, names] of Object.entries(lists)) manifest.set(at(key), names.length > 0 ? names : undefined);
    }
  }

  #entryOf(project: Project, runBy: Composition) {
    const { name } = project;
    if (this.manifest.before.spec.agents.some((agent) => agent.name === name && agent.type !== "internal")) {
      this.warn(`${name} is an external agent in this fabric, and is left as it is.`);
      return [];
    }
    const [llm, mcpServers] = [this.#llm(project), this.#mcpServers(project, runBy)];
    return [{ name, model: `${runBy.name}/${runBy.mode}`, llm, mcpServers, dependencies: this.#dependencies(project) }];
  }

  /** The name of the fabric's entry for the project's model, which is added if it is new. */
  #llm({ name: agent, directory, config }: Project): string {
    const { provider, model } = modelOf(config.model);
    if (!model || !KEY_OF.has(provider)) {
      const fix = `Give model.name and model.provider, or set MODEL=provider:name. The providers are: ${[...KEY_OF.keys()].join(", ")}.`;
      throw invalidInput(`${join(directory, "config.yaml")} names no model, which an agent of a fabric needs. ${fix}`);
    }
    if (!OPERATORS_PROVIDERS.includes(provider))
      this.warn(`${agent}: the operator may not know the provider ${provider}.`);
    const { baseUrl: place = "" } = config.model;
    const address = filledIn(place) === "" ? undefined : addressOf(place, `${agent}: model.base-url`);
    const baseUrl = address?.problem ? undefined : address?.url;
    const { agents, llms } = this.manifest.before.spec;
    const usersOf = (llm: { name: string }) => agents.filter(({ internal }) => internal?.llm === llm.name);
    const alike = this.#llms.filter((llm) => llm.provider === provider && llm.model === model);
    const exact = alike.filter((llm) => llm.endpoint?.baseUrl === baseUrl);
    // An address that the file gives a model was chosen for the cluster, unless it may be from another agent's config.
    const same =
      (baseUrl ? exact : alike).find((llm) => usersOf(llm).some(({ name }) => name === agent)) ??
      exact[0] ??
      alike.find((llm) => !baseUrl && llms.includes(llm) && usersOf(llm).length === 0);
    const name = same?.name ?? this.#freeLlmName(dashed(`${provider}-${model}`));
    if (address?.problem && !same?.endpoint?.baseUrl)
      this.warn(
        `${agent}: model.base-url ${address.problem}. Give the LLM "${name}" its endpoint.baseUrl in the cluster.`,
      );
    if (same) return name;
    const other = alike.find((llm) => llms.includes(llm));
    if (other && !address)
      this.warn(`${agent} gets the provider's own address. To share that of "${other.name}", make that its llm.`);
    const key = KEY_OF.get(provider);
    const apiKeySecretRef = key && { name: `${provider}-api-key`, key };
    const llm = { name, provider, model, apiKeySecretRef, endpoint: baseUrl ? { baseUrl } : undefined };
    this.#llms.push(llm);
    this.manifest.addEntry(["spec", "llms"], llm);
    return name;
  }

  #freeLlmName(words: string): string {
    for (let count = 1; ; count++) {
      const suffix = count > 1 ? `-${count}` : "";
      const name = words.slice(0, 63 - suffix.length).replace(/-$/, "") + suffix;
      if (!this.#llms.some((llm) => llm.name === name)) return name;
    }
  }

  /** The names of the project's MCP servers, which are added if they are new. One with a `command` runs in the pod. */
  #mcpServers({ name: agent, config }: Project, runBy: Composition): string[] {
    const names: string[] = [];
    for (const server of config.mcpServers) {
      if (!server.url) continue;
      const what = `${agent}: the MCP server "${server.name}"`;
      const name = checkedName(dashed(filledIn(server.name) ?? ""), what);
      if (names.includes(name)) throw invalidInput(`${what} gives the name "${name}", as another does. Rename one.`);
      names.push(name);
      if (this.manifest.before.spec.mcp.some((other) => other.name === name)) continue;
      if (runBy.deploymentModes?.[name]?.kind === "mcp") {
        const entry = { name: serviceName(name, what), type: "internal", internal: { model: `${runBy.name}/${name}` } };
        this.manifest.addEntry(["spec", "mcp"], entry);
        continue;
      }
      const { url, problem } = addressOf(server.url, `${what} has a url that`);
      if ((this.#servers.get(name) ?? url) !== url)
        throw invalidInput(`${what} has another url in another agent's config. Give both one url, or rename one.`);
      if (problem && !this.#servers.has(name)) this.warn(`${what} ${problem}. Check its baseUrl under spec.mcp.`);
      this.#servers.set(name, url);
      this.manifest.addEntry(["spec", "mcp"], { name, type: "external", external: { baseUrl: url } });
    }
    return names;
  }

  /** The fabric's agents that the project calls: by their port on this machine, or else by name, or by card. */
  #dependencies({ name: agent, config }: Project): string[] {
    const others = this.projects.filter(({ name }) => name !== agent);
    const known = [...others, ...this.manifest.before.spec.agents].map(({ name }) => name);
    const names = config.remoteAgents.flatMap((remote) => {
      const port = isLocal(filledIn(remote.url) ?? "") ? portOf(remote.url) : undefined;
      const listening = others.filter(
        ({ config: { endpoint } }) => port && port === (filledIn(endpoint.port ?? "") || portOf(endpoint.url)),
      );
      const name =
        (listening.length === 1 ? listening[0]?.name : undefined) ??
        known.find((name) => name === dashed(remote.name)) ??
        others.find(({ card }) => card.name === remote.name)?.name;
      const what = `${agent}: the remote agent "${remote.name}"`;
      if (!name) this.warn(`${what} is not in this fabric. Add its folder to the command.`);
      else if (name !== dashed(remote.name))
        this.warn(
          `${what} is "${name}" in the cluster. Give it that name, or its headers and other keys are not used.`,
        );
      return name ?? [];
    });
    return [...new Set(names)];
  }

  /** The collector: as given, or else the file's, or else the first of the agents' that a cluster can reach. */
  #telemetry(given: string | undefined): void {
    if (given !== undefined && !isPlainUrl(given))
      throw invalidInput("--telemetry-endpoint takes an http or https address with no password or key in it.");
    const sections = this.projects.map(({ config }) => config.telemetry);
    const collectors = sections
      .flatMap(({ endpoint, output = [] }) => [endpoint, ...output.map((to) => to.type === "remote" && to.endpoint)])
      .flatMap((url) => (url ? [filledIn(url) ?? ""] : []));
    const inFile = this.manifest.before.spec.telemetry;
    const endpoint = given ?? (inFile ? undefined : collectors.find((url) => isPlainUrl(url) && !isLocal(url)));
    if (endpoint) this.manifest.set(["spec", "telemetry", "endpoint"], endpoint);
    else if (!inFile) {
      if (collectors.length > 0)
        this.warn("No agent names a collector that a manifest can. Give --telemetry-endpoint.");
      return;
    }
    const [first, ...rest] = new Set(sections.flatMap(({ projectName = "" }) => filledIn(projectName) || []));
    if (first) this.manifest.add(["spec", "telemetry", "projectName"], first);
    if (rest.length > 0) this.warn(`A fabric has one telemetry project, so ${rest.join(" and ")} will not be used.`);
  }
}
