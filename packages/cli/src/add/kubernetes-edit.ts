import { type Team, teamVariable } from "@bradk/a2a-server/team";
import { parseAllDocuments } from "yaml";
import { type EditableFile, withLines } from "../editable-file.js";
import { renderPartial } from "../init/templates.js";
import { invalidInput } from "../invalid-input.js";
import { appendTo, inserted, pairIn } from "./yaml-insertions.js";

/**
 * The text of a team's kubernetes.yaml with a new agent's address, Deployment and Service. It gets the image of the
 * entry agent. Undefined if the file no longer has the ConfigMap and the Deployment that `bradk init` wrote.
 */
export function withDeployment(file: EditableFile, team: Team, agent: string): string | undefined {
  const { text, path } = file;
  const documents = [...parseAllDocuments(text, { prettyErrors: false })];
  if (documents.some(({ errors }) => errors.length > 0))
    throw invalidInput(`${path} is not valid YAML. Correct it first.`);
  const find = (kind: string, name: string) =>
    documents.find((document) => document.get("kind") === kind && document.getIn(["metadata", "name"]) === name);
  const addresses = documents.find((document) => document.hasIn(["data", teamVariable(team, team.entry, "URL")]));
  const project = String(addresses?.getIn(["metadata", "name"]));
  const entry = find("Deployment", `${project}-${team.entry}`);
  const image = entry?.getIn(["spec", "template", "spec", "containers", 0, "image"]);
  if (!addresses || typeof image !== "string") return undefined;

  const [service, variable] = [`${project}-${agent}`, teamVariable(team, agent, "URL")];
  if (addresses.hasIn(["data", variable]) || find("Deployment", service) || find("Service", service))
    throw invalidInput(`${path} already has ${service}. Take it out, or choose another name.`);
  const address = appendTo(text, pairIn(addresses.contents, "data")?.value, `${variable}: "http://${service}:9900"`);
  const namespace = entry?.getIn(["metadata", "namespace"]);
  const store = String(Object(team.config.keys.persistence).type ?? "sqlite");
  const added = renderPartial("agent-deployment.yaml", { project, agent, image, namespace, [store]: true });
  return withLines({ ...file, text: inserted(text, [address]) }, added.trimEnd().split("\n"));
}
