import type { Database } from "./database.js";

/** SQLite works on the event loop, so the file is gone through in parts of this many pages. */
const BATCH = 256;
/** Past this many pages, the first byte of an overflow page could be taken for a b-tree page's. */
const MAX_PAGES = 2 ** 25;
const INTERIOR = [0x02, 0x05];

/**
 * Zeroes the unallocated middle of each b-tree page. `secure_delete` erases a row where it lies, but not the copies
 * that stay there when SQLite moves rows between pages. VACUUM would too, but stops the agent while it rewrites the
 * file. The layout is that of https://sqlite.org/fileformat2.html#b_tree_pages.
 */
export async function eraseLeftovers(db: Database): Promise<void> {
  const select = `SELECT pgno, data FROM generate_series(?, ?) CROSS JOIN sqlite_dbpage ON pgno = value
                  WHERE substr(data, 1, 1) IN (x'02', x'05', x'0a', x'0d')`;
  // Page 1 holds only the schema.
  for (let first = 2, more = true; more; first += BATCH) {
    more = await db.write(() => {
      // With auto_vacuum, which bradk never sets, there are pages of yet another kind.
      const sql = "SELECT page_count AS pages FROM pragma_page_count, pragma_auto_vacuum WHERE auto_vacuum = 0";
      const pages = db.all<{ pages: number }>(sql)[0]?.pages ?? 0;
      if (first > pages || pages >= MAX_PAGES) return false;
      const rows = db.all<{ pgno: number; data: ArrayBuffer }>(select, first, Math.min(first + BATCH - 1, pages));
      for (const { pgno, data } of rows) {
        const page = Buffer.from(data);
        const gap = unallocated(page);
        if (gap.equals(Buffer.alloc(gap.length))) continue;
        gap.fill(0);
        db.run("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", page, pgno);
      }
      return true;
    });
  }
}

/** What lies between a page's cell pointers and its cells. */
function unallocated(page: Buffer): Buffer {
  const header = INTERIOR.includes(page.readUInt8(0)) ? 12 : 8;
  return page.subarray(header + 2 * page.readUInt16BE(3), page.readUInt16BE(5) || 65536);
}
