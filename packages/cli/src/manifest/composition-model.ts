import { invalidInput } from "../invalid-input.js";
import type { Manifest } from "./manifest-file.js";
import { checkedName } from "./names.js";
import type { Project } from "./project.js";

/** Options of `bradk manifest composition-model`. */
export interface CompositionOptions {
  name?: string;
  namespace?: string;
  image?: string;
  vendor?: string;
}

/** The operator serves every agent here, whatever its own config says. */
const PORT = 9900;

const IMAGE = /^(?:[\w.-]+(?::\d+)?\/)?[a-z\d][a-z\d._/-]*(?::\w[\w.-]{0,127})?(?:@sha256:[\da-f]{64})?$/;
const WITH_REGISTRY = /^(?:localhost|[^/]*[.:][^/]*)\//;

/** The deployment mode that runs `project`, if `composition` has one. */
export function modeOf({ before }: Manifest, { folder, name }: Project): string | undefined {
  const modes = Object.entries(before.deploymentModes).filter(([, { kind }]) => kind !== "mcp");
  return (modes.find(([, { args }]) => args[0] === folder) ?? modes.find(([mode]) => mode === name))?.[0];
}

const fromSecret = (variable: string, name: string, key: string) => ({
  name: variable,
  // A value that is missing stops the agent, which names it. A pod that cannot be made would say less.
  valueFrom: { secretKeyRef: { name, key, optional: true } },
});

/** Gives `manifest` a deployment mode for `project`, or brings its mode up to date. */
export function writeCompositionModel(
  manifest: Manifest,
  project: Project,
  options: CompositionOptions,
  warn: (message: string) => void,
): void {
  const { name, folder, card, config, variables, team } = project;
  const { name: owner, version } = team ?? { name, version: card.version };
  manifest.identify(options, { name: owner, namespace: "default" });
  manifest.add(["spec", "provider"], "bubbleran");
  manifest.add(["spec", "version"], "v0.1.0");

  const mode = modeOf(manifest, project) ?? name;
  const before = manifest.before.deploymentModes[mode];
  if (before?.kind === "mcp") throw invalidInput(`The mode "${mode}" is an MCP server's. Rename it, or the folder.`);
  const image = options.image ?? before?.imageTag ?? `${owner}:${version.replace(/[^\w.-]/g, "-")}`;
  if (!IMAGE.test(image)) throw invalidInput("--image takes an image's name, such as hub.example.com/my-agent:1.0.0.");
  if (!WITH_REGISTRY.test(image)) warn(`${image} names no registry, so the cluster may not find it. Give --image.`);

  const at = (key: string) => ["deploymentModes", mode, key];
  manifest.add(at("kind"), "agent");
  manifest.add(at("name"), mode);
  if (options.vendor === undefined) manifest.add(at("vendor"), "dev");
  else manifest.set(at("vendor"), checkedName(options.vendor, "--vendor"));
  manifest.set(at("imageTag"), image);
  // Kubernetes would fill in a $(NAME) in an argument, and a program would take a leading dash for an option.
  manifest.add(at("args"), [/^\w[\w.-]*$/.test(folder) ? folder : name]);
  const { auth } = config;
  if (!team?.hasAuth && typeof auth !== "string" && !auth?.tokens && !auth?.jwt) {
    manifest.addEntry(at("env"), fromSecret("BRADK_AUTH_TOKEN", `${name}-auth`, "token"));
    if (!before) warn(`${name} starts only with auth. Put its callers' token in the secret ${name}-auth, as "token".`);
  }
  for (const variable of variables) manifest.addEntry(at("env"), fromSecret(variable, owner, variable));
  // The operator mounts its config where a lone agent has its own.
  if (team) manifest.addEntry(at("env"), { name: "CONFIG_PATH", value: "/app/config.yaml" });
  if (!before && variables.length > 0) warn(`${name} takes ${variables.join(", ")} from the secret ${owner}.`);
  // Not the card, which an open agent refuses to a probe that calls the pod by its address.
  const probe = { httpGet: { path: "/readyz", port: PORT }, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3 };
  manifest.add(at("readinessProbe"), probe);
  manifest.add(at("rules"), []);
  if (!before && (config.persistence.type ?? "sqlite") === "sqlite")
    warn(`${name} keeps its tasks in the pod, which has no volume. Use Postgres for tasks that must outlive it.`);
}
