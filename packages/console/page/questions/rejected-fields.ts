import type { Entries, Field } from "./schema-fields.js";

/** How a bradk agent rejects a value: each problem follows its field's path, as in "(cells.0.id: is missing; …)". */
const REJECTION = /^The message does not fit this agent \((.*)\)\.$/s;

/** The path of the control for the value at `steps`, or else of the nearest one around it. */
function controlAt(field: Field, entries: Entries, path: string, [step, ...rest]: string[]): string {
  if (field.kind === "group") {
    const index = field.fields.findIndex(([name]) => name === step);
    const [, part] = field.fields[index] ?? [];
    if (part && entries[path]?.length) return controlAt(part, entries, `${path}.${index}`, rest);
  }
  const key = entries[path]?.[Number(step)];
  return field.kind === "list" && key ? controlAt(field.item, entries, `${path}.${key}`, rest) : path;
}

/** What an agent's rejection says of the form's fields, by each one's path. */
export function rejectedFields(root: Field, entries: Entries, rejection = ""): Map<string, string> {
  const errors = new Map<string, string>();
  for (const problem of REJECTION.exec(rejection)?.[1]?.split("; ") ?? []) {
    const [, where = "", message = problem] = /^(.*?): (.*)$/s.exec(problem) ?? [];
    const path = controlAt(root, entries, "", where.split("."));
    const isExact = path.split(".").length - 1 === where.split(".").length;
    errors.set(path, [errors.get(path), isExact ? message : problem].filter(Boolean).join("; "));
  }
  return errors;
}
