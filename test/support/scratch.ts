import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A temporary folder. Whoever makes one calls `remove`. */
export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), "quota-"));
  return {
    path,
    /** Returns the file's path. */
    save(name: string, content: string | Uint8Array) {
      const file = join(path, name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content);
      return file;
    },
    remove: () => rmSync(path, { recursive: true, force: true, maxRetries: 5 }),
  };
}
