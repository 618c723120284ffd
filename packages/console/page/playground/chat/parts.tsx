import type { Part } from "@bradk/core";
import { DataFields } from "../../data-fields.js";
import { Markdown } from "../../markdown.js";

function OnePart({ part }: { part: Part }) {
  if (part.kind === "text") return <Markdown text={part.text} />;
  if (part.kind === "data") return <DataFields data={part.data} />;
  const { bytes, url = "" } = part;
  const name = String(part.filename || part.mediaType || "file");
  // Whatever type the agent claims, a file is saved and never shown.
  const href = bytes === undefined ? /^https?:\/\/.*/i.exec(url)?.[0] : `data:application/octet-stream;base64,${bytes}`;
  return (
    <a class="file" href={href} download={name} title={url} target="_blank" rel="noreferrer">
      {name}
    </a>
  );
}

/** The text, data and files of an agent's message. */
export function Parts({ parts }: { parts: Part[] }) {
  return (
    <>
      {parts.map((part, index) => (
        <OnePart key={index} part={part} />
      ))}
    </>
  );
}
