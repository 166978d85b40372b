import { isoTime } from "../../commands/decision.js";
import { hasRunOut } from "../../commands/identity/admission.js";
import type { Identity } from "../../events/identity/people.js";
import { whoInWords } from "../../stacks/access/declared-access.js";
import { counted } from "../../wording/counts.js";
import type { AuditIndex } from "../index/audit-index.js";
import { indexBy } from "./collections.js";
import type { Found } from "./found.js";
import { offboardingsAt } from "./lookups.js";
import { firstRecent } from "./unused.js";
import type { Period } from "./when.js";

/** They give nothing now, but enabling the person would give it all back. */
export function disabledButNamed(index: AuditIndex, { head }: Period): Found[] {
  return [...offboardingsAt(index, head)].flatMap(([person, position]): Found[] => {
    const places = index.files
      .declaredAt(head)
      .access.naming(person)
      .map(({ name }) => name);
    const message = `${person} is disabled, and is still named in ${places.join(", ")}`;
    return places.length === 0
      ? []
      : [{ kind: "disabled_person_named", position, person, key: `${position}`, message }];
  });
}

export function runOut({ files }: AuditIndex, { head, moment }: Period): Found[] {
  const catalogue = files.declaredAt(head);
  return [...catalogue.access.principals.values()].flatMap(({ name: principal, stack, actors }) =>
    actors.flatMap(({ who, name: entry }): Found[] => {
      if (who.until === undefined || !hasRunOut(who, moment)) return [];
      const position = catalogue.stack(stack)?.version ?? head;
      const key = `${principal} ${who.until} ${whoInWords(who)}`;
      const message = `the access of ${whoInWords(who)} ran out at ${isoTime(who.until)}; remove ${entry}, or extend it`;
      return [{ kind: "access_run_out", position, principal, person: who.person, entry, key, message }];
    }),
  );
}

/** Who minted from the position `first` to `last`, and for which principal. */
function mintersDuring(
  { sql, profiles }: AuditIndex,
  first: number,
  last: number,
): { principal: string; identity: Identity }[] {
  const text = "SELECT DISTINCT profile FROM grants WHERE minted BETWEEN ? AND ?";
  return sql.values<number>(text, first, last).flatMap((key) => {
    const { principal, admitted } = profiles.get(key);
    return admitted ? { principal, identity: admitted.identity } : [];
  });
}

/** The entries that admitted no mint in the last `days`, and the listed members of groups who minted nothing at all. */
export function unusedAccess(index: AuditIndex, period: Period, days: number): Found[] {
  const recent = firstRecent(index, period, days);
  const earlier = index.files.declaredAt(recent - 1);
  if (earlier.access.principals.size === 0) return [];
  const [{ access }, disabled] = [index.files.declaredAt(period.head), offboardingsAt(index, period.head)];
  const minters = mintersDuring(index, recent, period.head);
  const mintersFor = indexBy(minters, ({ principal }) => [principal]);
  const active = new Set(minters.map(({ identity }) => identity.person));
  const idle = `in the last ${counted(days, "day")}`;

  const found = new Map<string, Found>();
  for (const { name: principal, stack, actors } of access.principals.values()) {
    const old = new Set(earlier.access.principals.get(principal)?.actors.map(({ who }) => whoInWords(who)));
    const position = earlier.stack(stack)?.version ?? 0;
    const add = (key: string, finding: Omit<Found, "kind" | "position">): void => {
      if (!found.has(key)) found.set(key, { kind: "unused_access", position, key, ...finding });
    };
    for (const { who, name: entry } of actors) {
      const [words, { person, group = "" }] = [whoInWords(who), who];
      if (!old.has(words) || hasRunOut(who, period.moment) || disabled.has(person ?? "")) continue;
      if (!mintersFor(principal).some(({ identity }) => access.matches(who, identity))) {
        add(`${principal} ${words}`, {
          principal,
          person,
          entry,
          message: `${words} has not acted as ${principal} ${idle} (${entry})`,
        });
        continue;
      }
      for (const member of access.groups.get(group)?.members ?? []) {
        if (active.has(member) || disabled.has(member) || !earlier.access.matches(who, { person: member })) continue;
        add(`${member} ${group}`, {
          person: member,
          message: `${member} has access through ${words}, and has run nothing ${idle}`,
        });
      }
    }
  }
  return [...found.values()];
}
