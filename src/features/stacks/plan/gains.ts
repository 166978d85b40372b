import { namedBy, resourcesOf } from "../../../projections/grants/run-grants.js";
import type { DeclaredAccess } from "../../../stacks/access/declared-access.js";
import { whoInWords } from "../../../stacks/access/declared-access.js";
import type { Who } from "../../../stacks/access/shapes.js";
import { someOf } from "../../../wording/counts.js";
import { reachOf, resourceInWords, type Stop, type World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

type Reach = ReturnType<typeof reachOf>;
type Through = NonNullable<PlannedChange["through"]>;

const membersShownMax = 10;

const throughInWords: Record<Exclude<Through, "group" | "source">, string> = {
  entry: "an entry in ACCESS.yaml",
  sandbox: "an edit of a sandbox",
  grant: "a standing grant",
  policy: "a pull policy",
};

/** Who belongs to a group, or might: whoever signs in with its `idp_group`. */
function membersOf({ groups }: DeclaredAccess, group: string): string[] {
  const { members = [], issuer, idp_group } = groups.get(group) ?? {};
  return [...members, ...(idp_group === undefined ? [] : [`anyone in ${idp_group} at ${issuer}`])];
}

/** Someone as a file names them, with a group's members. */
export function withMembers(access: DeclaredAccess, who: Who): string {
  const members = who.group === undefined ? [] : membersOf(access, who.group);
  return whoInWords(who) + (members.length === 0 ? "" : ` (${someOf(members, membersShownMax)})`);
}

/** The members who join or leave each group. */
export function membershipChanges(
  before: DeclaredAccess,
  after: DeclaredAccess,
): Map<string, { joined: string[]; left: string[] }> {
  const changes = [...new Set([...before.groups.keys(), ...after.groups.keys()])].map((group) => {
    const [was, is] = [new Set(membersOf(before, group)), new Set(membersOf(after, group))];
    return [
      group,
      { joined: [...is].filter((each) => !was.has(each)), left: [...was].filter((each) => !is.has(each)) },
    ] as const;
  });
  return new Map(changes.filter(([, { joined, left }]) => joined.length + left.length > 0));
}

/** One side of the change, for one principal. */
class Side {
  readonly reach: Reach;
  readonly #world: World;
  readonly #stack: string | undefined;
  readonly groups: readonly string[];

  constructor(world: World, name: string) {
    const principal = world.catalogue.access.principals.get(name);
    this.#world = world;
    this.#stack = principal?.stack;
    this.reach = reachOf(world, principal);
    this.groups = [...new Set(principal?.actors.flatMap(({ who }) => who.group ?? []))];
  }

  get access(): DeclaredAccess {
    return this.#world.catalogue.access;
  }

  reached(who: string): string[] {
    return [...(this.reach.get(who)?.stops ?? [])].flatMap(([resource, stop]) => (stop === "reached" ? resource : []));
  }

  /** By an entry of their own, or through any group. */
  reachedByAnyRoad(who: string): Set<string> {
    const groups = this.groups.filter((group) => membersOf(this.access, group).includes(who));
    return new Set([who, ...groups.map((group) => whoInWords({ group }))].flatMap((each) => this.reached(each)));
  }

  /** What keeps `who` from a resource that they reach on the other side. */
  stop(who: string, resource: string, other: Side): Exclude<Stop, "reached"> {
    const own = this.reach.get(who);
    const stop = own?.stops.get(resource);
    if (stop !== undefined && stop !== "reached") return stop;
    return other.#names([...(own?.sandboxes ?? [])], resource) ? "sandbox" : "entry";
  }

  #names(sandboxes: readonly string[], resource: string): boolean {
    const declared = this.#world.catalogue.stack(this.#stack ?? "")?.sandboxes;
    return resourcesOf(sandboxes.flatMap((name) => declared?.get(name) ?? [])).includes(resource);
  }
}

/** Who gains and who loses which of one principal's secrets and capabilities, and through what. */
export function gainsAndLosses(
  before: World,
  after: World,
  principal: string,
  memberships: ReturnType<typeof membershipChanges>,
): PlannedChange[] {
  const [was, is] = [new Side(before, principal), new Side(after, principal)];
  const stack = (after.catalogue.access.principals.get(principal) ?? before.catalogue.access.principals.get(principal))
    ?.stack;

  return (
    [
      ["gain", is, was],
      ["lose", was, is],
    ] as const
  ).flatMap(([action, having, lacking]) => {
    const line = (
      who: string,
      shown: string,
      resources: readonly string[],
      through: Through,
      road: string,
    ): PlannedChange[] => {
      const named = (kind: string, verb?: "use"): string[] =>
        resources.map(namedBy).flatMap((each) => (each.kind === kind && each.verb === verb ? each.name : []));
      const lists = { secrets: named("secret"), uses: named("secret", "use"), capabilities: named("capability") };
      const leases = named("lease");
      const text = `${shown} ${action}s ${resources.map(resourceInWords).join(", ")} as ${principal}, through ${road}`;
      return resources.length === 0
        ? []
        : [{ action, text, stack, principal, who, ...lists, ...(leases.length > 0 && { leases }), through }];
    };

    const direct = [...having.reach.keys()].flatMap((who) => {
      const kept = lacking.reachedByAnyRoad(who);
      const moved = having.reached(who).filter((resource) => !kept.has(resource));
      const group = having.groups.find((each) => whoInWords({ group: each }) === who);
      const shown = group === undefined ? who : withMembers(having.access, { group });
      return (["entry", "sandbox", "grant", "policy"] as const).flatMap((through) =>
        line(
          who,
          shown,
          moved.filter((resource) => lacking.stop(who, resource, having) === through),
          through,
          throughInWords[through],
        ),
      );
    });

    const byMembership = having.groups.flatMap((group) => {
      const ofGroup = whoInWords({ group });
      // What the whole group gains or loses has its own line, which lists the members.
      const steady = having.reached(ofGroup).filter((resource) => lacking.reached(ofGroup).includes(resource));
      return (memberships.get(group)?.[action === "gain" ? "joined" : "left"] ?? []).flatMap((member) => {
        const kept = lacking.reachedByAnyRoad(member);
        return line(
          member,
          member,
          steady.filter((resource) => !kept.has(resource)),
          "group",
          ofGroup,
        );
      });
    });
    return [...direct, ...byMembership];
  });
}
