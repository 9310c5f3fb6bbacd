import { EncryptJWT, jwtDecrypt } from "jose";
import { badCursor } from "../../base/cursor.ts";
import type { Link } from "../../model/links/link.ts";
import type { Page } from "../../store/paging.ts";

/**
 * Reads a page of a list whose cursors are encrypted for one link and one query. A plain cursor names the last item
 * that was passed over, which may be another consumer's, and could be forged to probe for others.
 */
export async function withEncryptedCursor<T extends Page<unknown>>(
  { cursorKey }: Link,
  list: string,
  { cursor: given, ...query }: { cursor?: string | undefined },
  read: (cursor: string | undefined) => Promise<T>,
): Promise<T> {
  const subject = JSON.stringify([list, query]);
  const decrypt = (text: string): Promise<string> =>
    jwtDecrypt(text, cursorKey, { subject, keyManagementAlgorithms: ["dir"] }).then(
      ({ payload }) => String(payload.cursor),
      () => Promise.reject(badCursor()),
    );
  const page = await read(given === undefined ? undefined : await decrypt(given));
  if (page.next === null) return page;
  const next = new EncryptJWT({ cursor: page.next, sub: subject }).setProtectedHeader({ alg: "dir", enc: "A256GCM" });
  return { ...page, next: await next.encrypt(cursorKey) };
}
