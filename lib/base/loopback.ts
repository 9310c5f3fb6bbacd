export function isLoopback(url: string): boolean {
  const host = URL.parse(url)?.hostname;
  if (host === undefined) return false;
  return host === "localhost" || host === "[::1]" || /^127(\.\d+){3}$/.test(host);
}

/**
 * Whether a browser sent this request on behalf of a page of another origin. A foreign name that has been pointed at
 * this machine counts as one. Programs send neither header.
 */
export function isFromAnotherOrigin({ url, headers }: Request): boolean {
  const { origin } = new URL(url);
  const site = headers.get("sec-fetch-site") ?? "none";
  return !isLoopback(url) || (headers.get("origin") ?? origin) !== origin || !["none", "same-origin"].includes(site);
}
