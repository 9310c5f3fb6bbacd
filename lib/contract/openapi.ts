import * as z from "zod";
import { licenseSchema } from "../model/catalog/schema.ts";
import { IN_QUERY } from "./client.ts";
import { problemSchema } from "./problem.ts";
import { licenseBody } from "./routes/licenses.ts";
import { hasBody } from "./routes/route.ts";
import { signedRoutes } from "./routes.ts";

const ID_IN_QUERY = `For an id that has /, ? or %, or is . or ..: put ${IN_QUERY} in the path, and the id here.`;

/** The OpenAPI 3.1 description of the contract. */
export function openApiDescription(version: string): object {
  const schemas: Record<string, unknown> = {};
  const describe = (schema: z.ZodType): object => {
    // The route accepts any object, so that the service can list all of a license's faults. The description shows the
    // real schema.
    const shown = schema === licenseBody ? licenseSchema.partial({ id: true }) : schema;
    const text = JSON.stringify(z.toJSONSchema(shown, { io: "input" })).replaceAll("#/$defs/", "#/components/schemas/");
    const { $schema, $defs, ...described } = z
      .looseObject({ $defs: z.looseObject({}).optional() })
      .parse(JSON.parse(text));
    Object.assign(schemas, $defs);
    return described;
  };
  const content = (schema: z.ZodType, type = "application/json"): object => ({ [type]: { schema: describe(schema) } });
  const paths: Record<string, object> = {};
  for (const [operationId, route] of signedRoutes()) {
    const parameters = Object.entries(route.params.shape).flatMap(([name, schema]): object[] => {
      const inQuery = { name, in: "query", required: false, schema: describe(schema) };
      if (!route.path.includes(`{${name}}`)) return [{ ...inQuery, required: !z.safeParse(schema, undefined).success }];
      const inPath = { ...inQuery, in: "path", required: true };
      return schema instanceof z.ZodEnum ? [inPath] : [inPath, { ...inQuery, description: ID_IN_QUERY }];
    });
    const headers = Object.entries(route.headers ?? {}).map(([name, description]) => ({
      name,
      in: "header",
      description,
      schema: { type: "string" },
    }));
    const answers = Object.entries(route.statuses ?? { 200: "Done" }).map(([status, description]) => [
      status,
      { description, content: content(route.response) },
    ]);
    const operation = {
      operationId,
      summary: route.summary,
      tags: [route.gateway ? "gateway" : route.reader ? "reader" : "administrator"],
      parameters: [...parameters, ...headers],
      requestBody: hasBody(route) ? { required: true, content: content(route.body) } : undefined,
      responses: {
        ...Object.fromEntries(answers),
        default: { description: "Refused or failed", content: content(problemSchema, "application/problem+json") },
      },
    };
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operation };
  }
  const sigv4 = {
    type: "apiKey",
    name: "Authorization",
    in: "header",
    description: "AWS Signature Version 4, for execute-api",
  };
  return {
    openapi: "3.1.0",
    info: { title: "quota-from-queue", version },
    security: [{ sigv4: [] }],
    paths,
    components: { securitySchemes: { sigv4 }, schemas },
  };
}
