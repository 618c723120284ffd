import { AgentCard as A2ACard } from "@a2a-js/sdk";
import type { AgentCard } from "@bradk/core";
import { digest, TEAM_EXTENSION } from "@bradk/core/spi";
import type { CardSource } from "./load-card.js";
import { securityOf } from "./security.js";

/** `both` has the fields of 0.3 and of 1.0, for a caller that names no version. */
type Form = "1.0" | "both";

/** The user's card, with the address, the protocol versions and the auth filled in. */
export class ServedCard {
  readonly loadedAt = new Date().toUTCString();
  /** Every mode that the agent or one of its skills takes. */
  readonly inputModes: string[];
  readonly #forms = new Map<string, { card: AgentCard; json: string; etag: string }>();

  /** `url` is asked on first use, since the port may be known only once the server listens. */
  constructor(
    readonly source: CardSource,
    private readonly url: () => string,
    private readonly auth: { required: boolean; jwt: boolean },
  ) {
    this.inputModes = [
      ...new Set([...source.defaultInputModes, ...source.skills.flatMap((skill) => skill.inputModes ?? [])]),
    ];
  }

  get streams(): boolean {
    return this.source.capabilities.streaming;
  }

  for(form: Form): AgentCard {
    return this.serialized(form).card;
  }

  serialized(form: Form): { card: AgentCard; json: string; etag: string } {
    let made = this.#forms.get(form);
    if (!made) {
      const both = this.#both();
      // The SDK's codec drops what 1.0 does not know, and the empty lists and texts that the spec still requires.
      const { description, skills } = both;
      const pure = () => {
        const card: Partial<AgentCard> = Object(A2ACard.toJSON(A2ACard.fromJSON(both)));
        return {
          ...card,
          description,
          skills: skills.map(({ description, tags }, at) => ({ ...card.skills?.[at], description, tags })),
        };
      };
      const json = JSON.stringify(form === "both" ? both : pure());
      made = { card: JSON.parse(json), json, etag: `"${digest(json)}"` };
      this.#forms.set(form, made);
    }
    return made;
  }

  #both(): AgentCard {
    const url = this.url();
    const { streaming, pushNotifications, extensions } = this.source.capabilities;
    const team = {
      uri: TEAM_EXTENSION,
      description: "One bill, one budget and one cancel for a team of agents.",
      required: false,
    };
    return {
      ...this.source,
      url,
      protocolVersion: "0.3.0",
      preferredTransport: "JSONRPC",
      supportedInterfaces: [
        { url, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
        { url, protocolBinding: "JSONRPC", protocolVersion: "0.3" },
      ],
      capabilities: {
        streaming,
        pushNotifications,
        extensions: [...extensions.filter(({ uri }) => uri !== TEAM_EXTENSION), team],
      },
      ...securityOf(this.source, this.auth),
    };
  }
}
