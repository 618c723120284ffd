import type { Piece } from "../../src/dev/page-api.js";
import { json } from "../format.js";
import { Markdown } from "./markdown.js";

function OnePiece({ piece }: { piece: Piece }) {
  if (piece.kind === "text") return <Markdown text={piece.text} />;
  if (piece.kind === "data") return <pre>{json(piece.data)}</pre>;
  const { name, bytes, url = "" } = piece;
  // Whatever type the agent claims, a file is saved and never shown.
  const href = bytes === undefined ? /^https?:\/\/.*/i.exec(url)?.[0] : `data:application/octet-stream;base64,${bytes}`;
  return (
    <a class="file" href={href} download={name} title={url} target="_blank" rel="noreferrer">
      {name}
    </a>
  );
}

/** The text, data and files of an agent's message. */
export function Pieces({ parts }: { parts: Piece[] }) {
  return (
    <>
      {parts.map((piece, index) => (
        <OnePiece key={index} piece={piece} />
      ))}
    </>
  );
}
