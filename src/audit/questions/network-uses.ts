import type { ExposureAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type Handed, type NetworkRoute, totalOf } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { secretLabel } from "../story/line.js";
import { originsIn } from "./hands.js";
import { groupedByVersion, principalsOf } from "./rotation.js";
import { occurrencesOf } from "./when.js";

type Used = ExposureAnswer["used"][number];

/** The uses through the network among these hand-overs, for each secret version. */
export function usesAmong(index: AuditIndex, handed: readonly Handed[], person: string | undefined): Used[] {
  return groupedByVersion(handed.filter(({ kind }) => kind === "use")).map((group) => {
    const [{ name: secret, scope, version }] = group;
    const origins = union(group.map(({ route }) => (JSON.parse(route) as NetworkRoute).origin));
    const who = { principals: principalsOf(group), ...originsIn(index, group, person) };
    return { secret, scope, version, origins, ...who, ...occurrencesOf(index, totalOf(group)) };
  });
}

/** The chassis keeps no path or body, so it cannot know what the requests did, nor see an echo across answers. */
export function warningOfUse({ secret, scope, version, origins }: Used): ExposureAnswer["warnings"][number] {
  const label = secretLabel({ name: secret, scope, version });
  const message =
    `the requests that carried ${label} may have made other credentials, such as tokens, keys or webhooks; ` +
    `look for them at ${origins.join(", ")}. If an allowed path can show a request back in parts, rotate the secret too`;
  return { secret, scope, version, kind: "other_credentials", message };
}
