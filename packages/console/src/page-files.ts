/**
 * The text of the page's files, by name. From source they are bundled now. The build replaces this module with one that
 * holds them, so that an agent which is itself bundled takes them along.
 */
export async function pageFiles(): Promise<Map<string, string>> {
  return (await import(new URL("../page/bundle.js", import.meta.url).href)).bundlePage();
}
