import { isoTime } from "../../commands/decision.js";
import { declaredRoles } from "../../stacks/access/tenant-file.js";
import type { AuditIndex } from "../index/audit-index.js";
import { credentialsOfPerson, findCredential, type Instant, isLiveAt } from "../index/credentials.js";
import { leaseReference } from "../index/fold-leases.js";
import { type Handed, isReceived, nobody, totalOf } from "../index/handovers.js";
import type { PeopleAnswer, PersonAccess, Usage, WorkloadAccess } from "../views.js";
import { Actors } from "./actors.js";
import { indexBy } from "./collections.js";
import { storedBy } from "./exposure.js";
import { handsIn } from "./hands.js";
import { receiptsOfLease, unrevokedLeases } from "./leases.js";
import { Values } from "./values.js";
import { momentOf, periodOf, standpointOf, type When } from "./when.js";

export interface PeopleParams extends Pick<When, "at"> {
  readonly first_row: number;
  readonly rows: number;
}

/** The people and workloads of one instant: what the files gave them, and what they had received. */
export class Roster {
  readonly #index: AuditIndex;
  readonly #instant: Instant;
  readonly #actors: Actors;
  #tallies: Handed[] | undefined;

  constructor(index: AuditIndex, instant: Instant) {
    this.#index = index;
    this.#instant = instant;
    this.#actors = new Actors(index, instant);
  }

  everyone(): { handle: string; added: number }[] {
    return this.#index.sql.rows("SELECT * FROM people WHERE added <= ? ORDER BY handle", this.#instant.head);
  }

  groups(): PeopleAnswer["groups"] {
    return [...this.#actors.catalogue.access.groups].map(([name, { issuer, idp_group }]) => ({
      ...{ name, issuer, idp_group },
      people: this.#actors.peopleOf({ group: name }),
    }));
  }

  people(listed = this.everyone()): PersonAccess[] {
    if (listed.length === 0) return [];
    const [index, actors, { head }] = [this.#index, this.#actors, this.#instant];
    const { access } = actors.catalogue;
    const values = new Values(index, head);
    const handedTo = indexBy(this.#handed(), (each) => handsIn(index, [each]).people);
    const leasesOf = indexBy(
      unrevokedLeases(index, head),
      (lease) => handsIn(index, receiptsOfLease(index, lease, head)).people,
    );
    const entries = [...access.principals.keys()].flatMap((principal) =>
      actors.declared(principal).map(({ actor }) => ({ principal, ...actor })),
    );
    const entriesOf = indexBy(entries, ({ people }) => people);
    const groupsOf = indexBy(this.groups(), ({ people }) => people);
    const rolesOf = indexBy(declaredRoles, (role) => [
      ...new Set(access.roles[role].flatMap(({ who }) => actors.peopleOf(who))),
    ]);
    const editsOf = indexBy([...access.editors], ([, editors]) => [
      ...new Set(editors.flatMap(({ who }) => actors.peopleOf(who))),
    ]);

    return listed.map(({ handle, added }) => {
      const credentials = credentialsOfPerson(index.sql, handle).filter(({ issued }) => issued <= head);
      const last = credentials.at(-1);
      const known = [
        ...handedTo(handle).filter(isReceived),
        ...storedBy(index, { person: handle }, { first: 0, last: head }),
      ];
      return {
        ...{ handle, disabled: actors.disabled.has(handle), added: momentOf(index, added) },
        last_sign_in_at: last && index.stamps.textOf(last.issued),
        live_credentials: credentials.filter((each) => isLiveAt(each, this.#instant)).length,
        groups: groupsOf(handle).map(({ name }) => name),
        roles: rolesOf(handle),
        edits: editsOf(handle).map(([stack]) => stack),
        may_run: entriesOf(handle).map(({ principal, sandboxes, until, entry }) => ({
          principal,
          sandboxes,
          until,
          entry,
        })),
        ...this.#usage(handedTo(handle)),
        current: [
          ...new Set(known.flatMap((version) => values.fateOf(version).toRotate.map(({ name }) => name))),
          ...new Set(leasesOf(handle).map(({ source }) => leaseReference(source))),
        ].sort(),
      };
    });
  }

  workloads(): WorkloadAccess[] {
    const [{ sql, profiles }, actors] = [this.#index, this.#actors];
    const { access } = actors.catalogue;
    const roles = [
      ...declaredRoles.map((role) => [role, access.roles[role]] as const),
      ["editor", [...access.editors.values()].flat()] as const,
    ];
    const entries = [
      ...[...access.principals.keys()].flatMap((principal) =>
        actors.declared(principal).map(({ actor }) => ({ ...actor, principal, role: undefined })),
      ),
      ...roles.flatMap(([role, mentions]) =>
        mentions.map((mention) => ({ ...actors.named(mention), principal: undefined, role })),
      ),
    ].filter(({ kind }) => kind === "workload");
    if (entries.length === 0) return [];

    const byWorkloads = this.#handed().flatMap((handed) => {
      const origin = handed.profile === nobody ? undefined : profiles.get(handed.profile).origin;
      const identity = origin && findCredential(sql, origin.credential)?.identity;
      return identity === undefined || identity.person !== undefined ? [] : { handed, identity };
    });
    const handedAs = indexBy(byWorkloads, ({ handed }) => [handed.principal]);
    return entries.map(({ name, issuer = "", claims = {}, entry, sandboxes, until, principal, role }) => {
      const among = principal === undefined ? byWorkloads : handedAs(principal);
      const own = among.filter(({ identity }) => access.matches({ workload: { issuer, claims } }, identity));
      return {
        name,
        issuer,
        claims,
        entry,
        sandboxes,
        until,
        principal,
        role,
        ...this.#usage(own.map(({ handed }) => handed)),
      };
    });
  }

  #handed(): Handed[] {
    this.#tallies ??= this.#index.handovers
      .tally({ first: 0, last: this.#instant.head }, () => true)
      .filter(({ kind }) => kind !== "capability_call");
    return this.#tallies;
  }

  #usage(handed: readonly Handed[]): Usage {
    const total = handed.length === 0 ? undefined : totalOf(handed);
    const releases = handed
      .filter((each) => isReceived(each) || each.kind === "lease")
      .reduce((sum, { count }) => sum + count, 0);
    return { releases, last_release_at: total && this.#index.stamps.textOf(total.last) };
  }
}

export function people(index: AuditIndex, params: PeopleParams, now: number): PeopleAnswer {
  const period = periodOf(index, params, now);
  const roster = new Roster(index, period);
  const everyone = roster.everyone();
  return {
    ...standpointOf(period, period.head),
    at: isoTime(period.moment),
    total: everyone.length,
    items: roster.people(everyone.slice(params.first_row, params.first_row + params.rows)),
    groups: roster.groups(),
    workloads: roster.workloads(),
  };
}
