import * as z from "zod";
import { text } from "../../../events/names.js";
import { managerReference } from "../../../stacks/source-file.js";
import { onlyKeys } from "../../../stacks/yaml-shapes.js";
import type { SourceKind } from "../source-kind.js";

/** PostgreSQL cuts a longer name short, and would then mean another role. */
const roleNameBytesMax = 63;
const expectedGroup = "must be the name of a role that exists in the database, such as orders_rw";

const settings = z.strictObject(
  {
    manager: managerReference,
    member_of: z
      .string(expectedGroup)
      .regex(/^\P{Cc}+$/u, expectedGroup)
      .pipe(text(roleNameBytesMax)),
  },
  onlyKeys("manager and member_of"),
);

/** A login role that is only a member of one group. */
export const postgresKind: SourceKind<z.infer<typeof settings>> = {
  name: "postgres",
  settings,
  access: ({ member_of }) => `a PostgreSQL role in ${member_of}`,
  start: async ({ stopping }) => new (await import("./issuer.js")).PostgresIssuer(stopping),
};
