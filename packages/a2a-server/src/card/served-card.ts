import { AgentCard as A2ACard } from "@a2a-js/sdk";
import { type AgentCard, BradkError } from "@bradk/core";
import { digest, type PublishedSchemas, SCHEMAS_EXTENSION, schemasExtension, TEAM_EXTENSION } from "@bradk/core/spi";
import type { CardSource } from "./load-card.js";
import { securityOf } from "./security.js";

/** `both` has the fields of 0.3 and of 1.0, for a caller that names no version. */
type Form = "1.0" | "both";

const withJson = (modes: string[], schema: object | undefined) =>
  schema ? [...new Set([...modes, "application/json"])] : modes;

/** The user's card, with the schemas, the address, the protocol versions and the auth filled in. */
export class ServedCard {
  readonly loadedAt = new Date().toUTCString();
  #schemas: PublishedSchemas = { pending: true };
  readonly #forms = new Map<string, { card: AgentCard; json: string; etag: string }>();

  /** `url` is asked on first use, since the port may be known only once the server listens. */
  constructor(
    readonly source: CardSource,
    private readonly url: () => string,
    private readonly auth: { required: boolean; jwt: boolean },
    private readonly extendedSource?: CardSource,
  ) {}

  /** Whether the graph has yet to say what it takes and returns. */
  get isPending(): boolean {
    return this.#schemas.pending === true;
  }

  /** Every mode that the agent or one of its skills takes. */
  get inputModes(): string[] {
    const cards = this.extendedSource ? [this.source, this.extendedSource] : [this.source];
    const modes = cards.flatMap((card) => [
      card.defaultInputModes,
      ...card.skills.map((skill) => skill.inputModes ?? []),
    ]);
    return withJson([...new Set(modes.flat())], this.#schemas.inputSchema);
  }

  /** Adds the compiled graph's schemas. */
  publish(schemas: PublishedSchemas = {}): void {
    this.#schemas = schemas;
    this.#forms.clear();
  }

  /** The card for authenticated callers. */
  extended(form: Form): AgentCard {
    if (this.extendedSource) return this.#inForm(this.extendedSource, form);
    const code = form === "1.0" ? "unsupported" : "extended_agent_card_not_configured";
    throw new BradkError(code, "This agent has no extended card.");
  }

  /** Refuses a message whose sender has not named every extension that the card requires. Ours is always optional. */
  checkExtensions(named: readonly string[]): void {
    const missing = this.source.capabilities.extensions
      .filter(({ uri, required }) => required === true && uri !== TEAM_EXTENSION && !named.includes(uri))
      .map(({ uri }) => uri);
    if (missing.length === 0) return;
    const fix = "Name each in the A2A-Extensions header.";
    throw new BradkError("extension_required", `This agent requires extensions: ${missing.join(", ")}. ${fix}`);
  }

  serialized(form: Form): { card: AgentCard; json: string; etag: string } {
    let made = this.#forms.get(form);
    if (!made) {
      const json = JSON.stringify(this.#inForm(this.source, form));
      made = { card: JSON.parse(json), json, etag: `"${digest(json)}"` };
      this.#forms.set(form, made);
    }
    return made;
  }

  #inForm(source: CardSource, form: Form): AgentCard {
    const both = this.#both(source);
    if (form === "both") return both;
    // The SDK's codec drops what 1.0 does not know, and the empty lists and texts that the spec still requires.
    const card: AgentCard = Object(A2ACard.toJSON(A2ACard.fromJSON(both)));
    const skills = both.skills.map((skill, at) => ({
      ...(card.skills?.[at] ?? skill),
      description: skill.description,
      tags: skill.tags,
    }));
    return { ...card, description: both.description, skills };
  }

  /** Capabilities and security are the server's, so they come from the public card whichever `source` is. */
  #both(source: CardSource): AgentCard {
    const { securitySchemes, security, securityRequirements, ...described } = source;
    const hasExtended = this.extendedSource && true;
    const url = this.url();
    const { streaming, pushNotifications, extensions } = this.source.capabilities;
    const team = {
      uri: TEAM_EXTENSION,
      description: "One bill, one budget and one cancel for a team of agents.",
      required: false,
    };
    return {
      ...described,
      defaultInputModes: withJson(source.defaultInputModes, this.#schemas.inputSchema),
      defaultOutputModes: withJson(source.defaultOutputModes, this.#schemas.outputSchema),
      url,
      protocolVersion: "0.3.0",
      preferredTransport: "JSONRPC",
      supportedInterfaces: [
        { url, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
        { url, protocolBinding: "JSONRPC", protocolVersion: "0.3" },
        { url: url.replace(/\/+$/, ""), protocolBinding: "HTTP+JSON", protocolVersion: "1.0" },
      ],
      supportsAuthenticatedExtendedCard: hasExtended,
      capabilities: {
        streaming,
        pushNotifications,
        extendedAgentCard: hasExtended,
        extensions: [
          ...extensions.filter(({ uri }) => uri !== TEAM_EXTENSION && uri !== SCHEMAS_EXTENSION),
          team,
          ...schemasExtension(this.#schemas),
        ],
      },
      ...securityOf(this.source, this.auth),
    };
  }
}
