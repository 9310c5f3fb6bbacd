import { ApiClient, allItems } from "../../lib/contract/client.ts";

export const WITH_LINKS = { CUSTOMER_LINKS: "true", CONSOLE_ORIGIN: "https://usage.example.com" };

export const secretOf = (url: string) => new URL(url).hash.replace("#secret=", "");

/** Someone who calls the console's function with this Authorization header. */
export function visitor(stack, authorization?: string) {
  const send = (path, { headers = {}, ...init } = {}) =>
    stack.visit(
      new Request(`http://127.0.0.1/console/api${path}`, {
        ...init,
        headers: { ...headers, ...(authorization && { authorization }) },
      }),
    );
  const api = new ApiClient(send);
  return {
    send,
    /** The answer as it was sent, with its status. The client would drop the fields that it does not know. */
    async get(path) {
      const response = await send(path);
      return { status: response.status, ...(await response.json()) };
    },
    call: (name, request?) => api.call(name, request),
    list: (name, params = {}) => allItems(api.pages(name, { params })),
  };
}

/** `pause` lets so much time pass that another request is within the limits of links. */
export const holderOf = (stack, secret: string) => ({
  ...visitor(stack, `Link ${secret}`),
  pause: () => stack.runTo(stack.now() + 200),
});

/** Makes a link, and returns it with the visitor who holds it. */
export async function linkTo(stack, id = "acme", body = {}) {
  const link = await stack.api.call("link", { params: { id }, body });
  const secret = secretOf(link.url);
  return { ...link, secret, ...holderOf(stack, secret) };
}
