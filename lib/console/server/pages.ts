import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Hono, type MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { getMimeType } from "hono/utils/mime";
import { BOUNDS } from "../../base/bounds.ts";
import { problem } from "../../contract/problem.ts";

// What `quota console` and the console's function both serve. The pages hold no data, so anyone may load them.

/** Each page, by the name of its script, with its title. */
export const PAGES = { local: "Quota", staff: "Quota", customer: "Usage" };

/** A view's name in a path. Every view is in the folder of the page's files, so that relative addresses find them. */
export const VIEW = String.raw`:view{[\w-]+}`;

export function pageHtml(page: keyof typeof PAGES): string {
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <meta name="color-scheme" content="light dark" />
    <meta name="robots" content="noindex" />
    <title>${PAGES[page]}</title>
    <link rel="icon" href="icon.svg" />
    <link rel="stylesheet" href="styles.css" />
    <script type="module" src="${page}.js"></script>
  </head>
  <body>
    <noscript>This page needs JavaScript.</noscript>
  </body>
</html>
`;
}

const [NONE, SELF] = [["'none'"], ["'self'"]];

/** The page may call its own origin and `otherOrigins`, and may load nothing from anywhere else. */
export function strictHeaders(otherOrigins: string[] = []): MiddlewareHandler {
  const secure = secureHeaders({
    contentSecurityPolicy: {
      defaultSrc: NONE,
      scriptSrc: SELF,
      styleSrc: SELF,
      imgSrc: SELF,
      connectSrc: [...SELF, ...otherOrigins],
      baseUri: NONE,
      formAction: NONE,
      frameAncestors: NONE,
      requireTrustedTypesFor: ["'script'"],
    },
    referrerPolicy: "no-referrer",
    strictTransportSecurity: false,
    xFrameOptions: "DENY",
  });
  return async (c, next) => {
    await secure(c, next);
    // Under Node's server, `c.header` would copy the response without the headers above.
    c.res.headers.set("cache-control", "no-store");
  };
}

const FILE = String.raw`:name{\w[\w.-]*\.(?:js|css|svg)}`;

/** Serves the scripts, the style sheet and the icon that the build has put in `folder`. */
export function pageFiles(folder: string): Hono {
  return new Hono().get(`/${FILE}`, strictHeaders(), async (c) => {
    const name = c.req.param("name") ?? "";
    const content = await readFile(join(folder, name), "utf8").catch(() => undefined);
    if (content === undefined) return c.text("There is no such file. In a clone, run npm run build.", 404);
    return c.body(content, 200, { "content-type": getMimeType(name) ?? "" });
  });
}

export function bodyTooLarge(): Response {
  return problem(
    413,
    "too-large",
    `The body is larger than the console's limit of ${BOUNDS.consoleRequestBytes} bytes.`,
  );
}
