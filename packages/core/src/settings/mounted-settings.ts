// An image's own config under one that a deployment has mounted. The mounted one says where things are, and can add a
// guard but not loosen one. A key that is not named here stays the image's, so a new key is safe with no change.
import { isDeepStrictEqual } from "node:util";
import { invalidConfig } from "../errors.js";
import { usesItsTls } from "./connection-settings.js";
import { mountedAgents, mountedHeaders, mountedServers, type Warn } from "./mounted-dependencies.js";
import { kebab, type StandIn } from "./normalize.js";
import type { ParsedSettings } from "./parse-settings.js";
import { PRIVACY_LEVELS, type Settings } from "./settings.js";

const DEPLOYMENT_KEYS = ["endpoint", "model", "remoteAgents", "mcpServers", "telemetry", "limits"];

/** Never called: an entry that has it is given the mounted address, or is left out. */
const NO_ADDRESS = "https://unset.invalid";

const namesCollector = (telemetry: Settings["telemetry"]) => Boolean(telemetry?.endpoint || telemetry?.output?.length);

/** Lets the image's config use a variable that is not set, in a value that `mounted` replaces. */
export function standInFor({ settings, written }: ParsedSettings): StandIn {
  return ([section = "", key = "", field]) => {
    if (!(section in written)) return undefined;
    if (section === "mcpServers" || section === "remoteAgents") return field === "url" ? NO_ADDRESS : undefined;
    if (section === "model") return key in Object(written.model) ? "" : undefined;
    const isCollector = section === "telemetry" && (key === "endpoint" || key === "output");
    return section === "endpoint" || (isCollector && namesCollector(settings.telemetry)) ? "" : undefined;
  };
}

/** The settings of `image`, with what `mounted` may change. */
export function withMounted(image: ParsedSettings, mounted: ParsedSettings): ParsedSettings {
  const [own, given] = [image.settings, mounted.settings];
  const warnings = [...image.warnings, ...mounted.warnings];
  const warn: Warn = (message) => warnings.push(`The mounted config ${message}`);
  const ignore = (key: string) => warn(`cannot change ${key}. Change it in the image's config, and build again.`);
  const has = (key: keyof Settings) => key in mounted.written;

  // Only an open agent can be given auth. For any other, more callers or roles would be a looser guard.
  const addedAuth = own.openOnPurpose && !own.auth ? given.auth : undefined;
  for (const [key, value] of Object.entries(mounted.written)) {
    if (DEPLOYMENT_KEYS.includes(key) || (key === "auth" && addedAuth)) continue;
    if (!isDeepStrictEqual(value, image.written[key] ?? Reflect.get(own, key))) ignore(kebab(key));
  }
  const { perCaller, ...limits } = Object(mounted.written.limits);
  const settings: Settings = {
    ...own,
    ...(addedAuth && { auth: addedAuth }),
    ...(has("endpoint") && { endpoint: given.endpoint }),
    ...(has("remoteAgents") && { remoteAgents: mountedAgents(image, mounted, warn) }),
    ...(has("mcpServers") && { mcpServers: mountedServers(image, mounted, warn) }),
    ...(given.model && { model: mountedModel(image, given.model, warn) }),
    ...(given.telemetry && { telemetry: mountedTelemetry(own.telemetry, given.telemetry) }),
    ...(namesCollector(given.telemetry) && !namesCollector(own.telemetry) && { mountedTelemetry: true }),
    limits: {
      ...stricterLimits(own.limits, limits, (key) => ignore(`limits.${key} to a looser value`)),
      perCaller: stricterLimits(own.limits.perCaller, perCaller, (key) =>
        ignore(`limits.per-caller.${key} to a looser value`),
      ),
    },
  };
  const { model, mcpServers, remoteAgents } = settings;
  const entries = [...mcpServers, ...remoteAgents, { name: "model", tls: model?.tls, url: model?.baseUrl ?? "https:" }];
  const bare = entries.find((entry) => !usesItsTls(entry));
  if (bare)
    throw invalidConfig(`The image's config has tls for "${bare.name}". Give it an https address in the mounted one.`);
  return { ...image, settings, warnings };
}

function stricterLimits<Limits extends object>(own: Limits, given: Record<string, number> = {}, ignore: Warn): Limits {
  const stricter = Object.entries(given).filter(([key, value]) => {
    const limit: number = Object(own)[key] ?? Number.POSITIVE_INFINITY;
    // A shorter period gives a caller its share more often.
    const isLooser = key === "period" ? value < limit : value > limit;
    if (isLooser) ignore(kebab(key));
    return !isLooser;
  });
  return { ...own, ...Object.fromEntries(stricter) };
}

type Model = NonNullable<Settings["model"]>;

function mountedModel(
  { settings, omitted }: ParsedSettings,
  { options, fallbacks, ...given }: Model,
  warn: Warn,
): Model {
  const own = settings.model ?? {};
  const [ours, theirs] = [own, given].map(({ provider, name }) =>
    (provider ?? /^(\w+):/.exec(name ?? "")?.[1])?.toLowerCase(),
  );
  const isUnknown = !ours && theirs && omitted.stoodIn.some((path) => /^model\.(provider|name)$/.test(path));
  if (isUnknown && Object.keys(own).some((key) => key !== "name"))
    warn(
      `names a provider, and the image's is in a variable that is not set. Its key, address and tuning are not used.`,
    );
  // The image's address, key and tuning belong to the image's provider.
  const kept: typeof own =
    isUnknown || (ours && theirs && ours !== theirs) ? { timeout: own.timeout, maxRetries: own.maxRetries } : own;
  const capped = (length: number | undefined) => {
    if (!length || !own.maxOutputTokens) return length ?? own.maxOutputTokens;
    if (length > own.maxOutputTokens) warn("cannot raise the model's max-output-tokens.");
    return Math.min(length, own.maxOutputTokens);
  };
  const hasNewFallbacks = fallbacks && !isDeepStrictEqual(fallbacks, kept.fallbacks);
  // Options go to the provider as they are, so they could undo any other key.
  if (
    (options && !isDeepStrictEqual(options, kept.options)) ||
    (hasNewFallbacks && fallbacks.some((one) => one.options))
  )
    warn("cannot change a model's options. Change them in the image's config, and build again.");
  return {
    ...kept,
    ...given,
    ...(given.headers && { headers: mountedHeaders(kept.headers, given.headers) }),
    ...(hasNewFallbacks && {
      fallbacks: fallbacks.map((one) => ({ ...one, options: undefined, maxOutputTokens: capped(one.maxOutputTokens) })),
    }),
    maxOutputTokens: capped(given.maxOutputTokens),
    tls: kept.tls ?? given.tls,
  };
}

function mountedTelemetry(
  own: Settings["telemetry"],
  given: NonNullable<Settings["telemetry"]>,
): Settings["telemetry"] {
  const hides = (level: (typeof given)["privacy"] = "none") => PRIVACY_LEVELS.indexOf(level);
  return {
    ...own,
    ...given,
    ...(namesCollector(given) && { endpoint: given.endpoint, output: given.output }),
    headers: Object.keys(given.headers).length > 0 ? given.headers : (own?.headers ?? {}),
    privacy: hides(given.privacy) > hides(own?.privacy) ? given.privacy : own?.privacy,
    captureContent: given.captureContent === false ? false : own?.captureContent,
  };
}
