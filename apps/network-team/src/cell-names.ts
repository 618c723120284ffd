/** The cells that a text names, each once: "Cell 2 and cell-04" names cell-2 and cell-4. */
export function cellsIn(text: string): string[] {
  return [...new Set(Array.from(text.matchAll(/\bcell[ _-]?0*(\d+)/gi), ([, number]) => `cell-${number}`))];
}
