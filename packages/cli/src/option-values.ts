import { InvalidArgumentError } from "commander";

/** Makes the parser of an option that takes a whole number. */
export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** Collects the values of an option that may be given several times. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The headers of `--header` and `BRADK_TOKEN`, or undefined if one is malformed. They may be secret: never quote them. */
export function headersOf(written: string[] = []): Record<string, string> | undefined {
  const token = process.env.BRADK_TOKEN?.trim();
  const headers: Record<string, string> = {};
  for (const line of [...(token ? [`authorization: Bearer ${token}`] : []), ...written]) {
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):([\t\x20-\x7e]*)$/.exec(line) ?? [];
    if (name === undefined || value === undefined) return undefined;
    headers[name.toLowerCase()] = value.trim();
  }
  return headers;
}

/** An agent's address as people type it: a missing scheme means http. */
export function agentUrl(text: string): string {
  return text.includes("://") ? text : `http://${text}`;
}
