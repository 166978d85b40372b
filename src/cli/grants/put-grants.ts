import type { TxcoClient } from "../../client/client.js";
import type { OpResult } from "../../client/index.js";
import { nameOfKind, type ResourceKind } from "../../events/names.js";
import { usageError } from "../io/errors.js";
import { note } from "../session.js";

export interface Resource {
  readonly kind: ResourceKind;
  readonly name: string;
  readonly verbs?: string[] | undefined;
}

interface Terms {
  readonly stack?: string | undefined;
  readonly principal: string;
  readonly reason?: string | undefined;
}

type Put = OpResult<"grant/put">;

/** Gives every standing grant or none: if one fails, or `lastStep` does, those that it made are revoked again. */
export async function putGrants(
  client: TxcoClient,
  terms: Terms,
  resources: readonly Resource[],
  lastStep?: () => Promise<unknown>,
): Promise<Put[]> {
  const { stack, principal, reason } = terms;
  // Nothing comes before a lone name, so the chassis can be left to judge it.
  if (resources.length > 1) resources.forEach(checkName);
  const grants: Put[] = [];
  try {
    for (const { kind, name, verbs } of resources) {
      grants.push(await client.call("grant/put", { principal, kind, name, verbs, reason }, { stack }));
    }
    await lastStep?.();
    return grants;
  } catch (error) {
    await takeBack(client, stack, grants);
    throw error;
  }
}

function checkName({ kind, name }: Resource): void {
  const issue = nameOfKind[kind].safeParse(name).error?.issues[0];
  if (issue !== undefined) throw usageError(`each ${kind}'s name ${issue.message}`);
}

async function takeBack(client: TxcoClient, stack: string | undefined, grants: Put[]): Promise<void> {
  const made = grants.filter(({ created }) => created);
  for (const [index, { id }] of made.entries()) {
    try {
      await client.call("grant/revoke", { id, reason: "the command that gave it failed" }, { stack });
    } catch {
      const left = made.slice(index).map(({ name }) => name);
      return note(`These stay granted: ${left.join(", ")}. Run the command again to finish it.`);
    }
  }
}
