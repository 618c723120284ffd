import type { StructuredToolInterface } from "@langchain/core/tools";

/** What the MCP servers of these tools tell a model, as a part of its system prompt. It is empty if none says anything. */
export function serverInstructions(tools: Iterable<StructuredToolInterface>): string {
  const servers = new Map<string, { instructions: string; names: string[] }>();
  for (const tool of tools) {
    const { name, instructions } = Object(Reflect.get(tool, "metadata")?.mcpServer);
    if (instructions) servers.set(name, { instructions, names: [...(servers.get(name)?.names ?? []), tool.name] });
  }
  const sections = [...servers].map(
    ([server, { instructions, names }]) =>
      `The MCP server "${server}" says this about using its tools (${names.join(", ")}):\n${instructions}`,
  );
  return sections.join("\n\n");
}
