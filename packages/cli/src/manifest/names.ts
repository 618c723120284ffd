import { invalidInput } from "../invalid-input.js";

const LABEL = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/;
const SUBDOMAIN = /^(?=.{1,253}$)[a-z\d](?:[a-z\d-]*[a-z\d])?(?:\.[a-z\d](?:[a-z\d-]*[a-z\d])?)*$/;

/** `ClusterView` and `cluster_view` as `cluster-view`, which is how the operator's manifests spell names. */
export function dashed(text: string): string {
  const words = text.normalize().split(/[^A-Za-z\d]+|(?<=[a-z\d])(?=[A-Z])/);
  return words.filter(Boolean).join("-").toLowerCase();
}

/** `name`, if Kubernetes takes it as a label. `what` says where it came from. */
export function checkedName(name: string, what: string): string {
  if (LABEL.test(name)) return name;
  const rule = "1 to 63 lowercase letters, digits and dashes, with no dash at either end";
  throw invalidInput(`${what} gives the name "${name}", which Kubernetes would refuse. It takes ${rule}.`);
}

/** The name of something that gets a service, which also has to start with a letter. */
export function serviceName(text: string, what: string): string {
  const name = checkedName(dashed(text), what);
  if (/^[a-z]/.test(name)) return name;
  throw invalidInput(`${what} gives the name "${name}", which Kubernetes would refuse. Start it with a letter.`);
}

/** A secret's name, which may also have dots. */
export const secretName = (name: string, what: string): string =>
  SUBDOMAIN.test(name) ? name : checkedName(name, what);
