import type { APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import { createApp, type Identify, newRouter } from "../api/app.ts";
import { SignIn } from "../api/sign-in.ts";
import { BOUNDS } from "../base/bounds.ts";
import { Refusal } from "../base/refusal.ts";
import { bodyTooLarge, pageFiles, pageHtml, strictHeaders, VIEW } from "../console/server/pages.ts";
import { API_NAME, CUSTOMER_PAGE_NAME, HOSTED_FOLDER, LINK_SCHEME, SIGN_IN_NAME } from "../contract/console.ts";
import { linkSettings, readSettings, readSignInSettings } from "../platform/settings.ts";
import { type Core, createCore, type Platform } from "../service/core.ts";
import { openLink } from "../service/links/links.ts";
import { httpHandler } from "./http.ts";
import type { Handler } from "./lambda.ts";

const API_PATH = HOSTED_FOLDER + API_NAME;

/** A part that is off accepts nothing. In particular, a link that was made while links were on stops working. */
function identifyVisitor(core: Core, signIn: SignIn | undefined, hasLinks: boolean): Identify {
  return async ({ headers: { authorization = "" } }) => {
    const [scheme, credential = ""] = authorization.split(" ");
    if (scheme === "Bearer" && signIn) return signIn.identify(credential);
    if (scheme !== LINK_SCHEME) throw new Refusal("signed-out", "You are not signed in.");
    const link = await openLink(core, hasLinks ? credential : "");
    return { by: `link ${link.id}`, role: link.consumer === undefined ? "license link" : "consumer link", link };
  };
}

/**
 * Serves the pages in `pageFolder`, and the API to staff who have signed in and to customers' links. No IAM stands
 * before it, so anyone on the internet can send it a request.
 */
export function consoleHandler(platform: Platform, pageFolder: string): Handler<APIGatewayProxyStructuredResultV2> {
  const { environment } = platform;
  const core = createCore(platform);
  const settings = readSignInSettings(environment);
  const signIn = settings && new SignIn(core, settings);
  const hasLinks = readSettings(linkSettings, environment).CUSTOMER_LINKS;
  const api = createApp(core, environment, identifyVisitor(core, signIn, hasLinks));
  const usualHeaders = strictHeaders();

  const site = newRouter()
    .all(`${API_PATH}/*`, usualHeaders, ({ req, env }) =>
      env.body.length > BOUNDS.consoleRequestBytes
        ? bodyTooLarge()
        : api.fetch(req.raw, { ...env, path: env.path.slice(API_PATH.length) }),
    )
    .route(HOSTED_FOLDER, pageFiles(pageFolder))
    .notFound((c) => c.text("There is no such page.", 404));
  // With links off this page is still served, so that it can tell a customer that their link no longer works.
  site.get(HOSTED_FOLDER + CUSTOMER_PAGE_NAME, usualHeaders, (c) => c.html(pageHtml("customer")));
  if (signIn) {
    const { OIDC_ISSUER: issuer, OIDC_CLIENT_ID: clientId } = signIn.settings;
    site
      .get(HOSTED_FOLDER.slice(0, -1), (c) => c.redirect(HOSTED_FOLDER))
      .get(HOSTED_FOLDER + SIGN_IN_NAME, usualHeaders, (c) => c.json({ issuer, clientId }))
      .on(
        "GET",
        [HOSTED_FOLDER, HOSTED_FOLDER + VIEW],
        async (c, next) => strictHeaders(await signIn.origins())(c, next),
        (c) => c.html(pageHtml("staff")),
      );
  }
  return httpHandler(core, site.fetch, { compresses: true });
}
