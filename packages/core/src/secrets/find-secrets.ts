import { unescape as percentDecode } from "node:querystring";
import type { Environment, Settings } from "../settings/settings.js";

type Named = [name: string, value: string | undefined];

const SECRET_NAME = /key|token|secret|passw|auth|cookie|credential|signature|[_-](pass|pwd|pat)$/i;
/** Long, and with letters and digits: a key, whatever it is called. Paths and media types do not fit. */
const KEY_LIKE = /^(?=.*\d)(?=.*[a-z])[\w+=-][\w.~+/=-]{15,}$/i;
/** The environment is full of flags such as `AUTH_MODE=basic`, so it takes a longer value to count there. */
const MIN_VARIABLE_LENGTH = 8;
const MIN_LENGTH = 4;

const namedSecret = ([name, value]: Named) => (value && SECRET_NAME.test(name) ? [value] : []);
const namedOrKeyLike = ([name, value]: Named) => (value && KEY_LIKE.test(value) ? [value] : namedSecret([name, value]));

/** A header's value, and the pieces that a server may repeat alone: the token, the password, each cookie. */
export function piecesOf(value: string): string[] {
  const [, scheme = "", token = ""] = /^(\w+) +(\S+)$/.exec(value.trim()) ?? [];
  const login = /^basic$/i.test(scheme) ? Buffer.from(token, "base64").toString() : "";
  const fields = [...value.matchAll(/(?:^|[;, ])[\w.-]+="?([^;,"\s]{8,})/g)].map(([, field = ""]) => field);
  return [value, token, login.slice(login.indexOf(":") + 1), ...fields].filter(({ length }) => length >= MIN_LENGTH);
}

function inUrl(text: string | undefined): string[] {
  if (!text || !URL.canParse(text)) return [];
  const { password, searchParams } = new URL(text);
  // A password that is a short word, such as postgres, is hidden only where it stands in a URL.
  const passwords = /^[a-z]{0,8}$/.test(password) ? [] : [password, percentDecode(password)];
  return [...passwords, ...[...searchParams].flatMap(namedOrKeyLike)];
}

/** The values of a command's secret options, as in `--api-key VALUE` or `--api-key=VALUE`. */
function inArguments(args: string[]): string[] {
  return args.flatMap((arg, at) => {
    const [, name, value = args[at + 1]] = /^(--?[\w-]+)(?:=(.*))?$/s.exec(arg) ?? [];
    return name ? namedSecret([name, value]).filter((found) => !found.startsWith("-")) : inUrl(arg);
  });
}

/** An OAuth client's secret, also as a form and as Basic credentials carry it. */
function inClient({ clientId, clientSecret }: { clientId: string; clientSecret: string }): string[] {
  return [
    clientSecret,
    String(new URLSearchParams({ "": clientSecret })).slice(1),
    Buffer.from(`${clientId}:${clientSecret}`, "latin1").toString("base64"),
    btoa([clientId, clientSecret].map(encodeURIComponent).join(":")),
  ];
}

/** The values that must not be repeated: keys in the environment, and tokens, headers and passwords in the config. */
export function findSecrets(env: Environment, settings?: Settings): string[] {
  const { model, mcpServers = [], remoteAgents = [], telemetry, auth, persistence } = settings ?? {};
  const models = model ? [model, ...(model.fallbacks ?? [])] : [];
  const variables = [
    ...[...Object.entries(process.env), ...Object.entries(env)].flatMap(namedSecret),
    ...mcpServers.flatMap((server) => Object.entries(server.env)).flatMap(namedOrKeyLike),
  ];
  const headers = [...models, ...mcpServers, ...remoteAgents, telemetry].flatMap((target) =>
    Object.entries(target?.headers ?? {}),
  );
  const urls = [...mcpServers, ...remoteAgents, persistence].map((target) => target?.url);
  return [
    ...variables.flatMap(piecesOf).filter(({ length }) => length >= MIN_VARIABLE_LENGTH),
    ...headers.flatMap(namedOrKeyLike).flatMap(piecesOf),
    ...[...urls, ...models.map(({ baseUrl }) => baseUrl)].flatMap(inUrl),
    ...mcpServers.flatMap(({ args }) => inArguments(args)),
    ...mcpServers.flatMap(({ oauth }) => (oauth ? inClient(oauth) : [])),
    ...models.map(({ apiKey = "" }) => apiKey),
    ...Object.values(auth?.tokens ?? {}).flat(),
  ].filter(({ length }) => length >= MIN_LENGTH);
}
