import { AuditIndex } from "../../src/audit/index/audit-index.js";
import { exposure } from "../../src/audit/questions/exposure.js";
import { law, uphold } from "./law.js";
import { Provenance } from "./provenance.js";

function actorOf({ actor }) {
  if (actor.kind === "run") return [];
  if (actor.kind === "rule") return [`rule ${actor.stack}/${actor.rule}`];
  return [`credential ${actor.id}`, ...(actor.person ? [`person ${actor.person}`] : [])];
}

const namedIn = ({ data }) => ["principal", "run", "grant"].map((field) => `${field} ${data[field]}`);
const versionOf = (scope, name, version) => `${scope} ${name} ${version}`;

/** For each who had a hand in a release, or in a use: the positions at which each secret version left. It adds their leases to `leasesByHand`. */
function leftByHand(events, type, leasesByHand) {
  const provenance = new Provenance();
  const byHand = new Map();
  for (const event of events) {
    provenance.observe(event);
    if (event.type !== type) continue;
    const { mint, ancestors, fetch } = provenance.of(event);
    const causes = [event, mint, ...ancestors, ...(fetch ? [fetch] : [])];
    for (const hand of new Set(causes.flatMap((cause) => [...namedIn(cause), ...actorOf(cause)]))) {
      const versions = byHand.get(hand) ?? byHand.set(hand, {}).get(hand);
      for (const { lease } of event.data.leases ?? [])
        leasesByHand.set(hand, [...(leasesByHand.get(hand) ?? []), lease]);
      for (const { scope, name, version } of event.data.released ?? [event.data]) {
        const key = versionOf(scope, name, version);
        versions[key] ??= [];
        versions[key].push(event.position);
      }
    }
  }
  return byHand;
}

/** Asks the real audit about everyone who had a hand in a release. A test may let the audit see other events. */
export function checkExposure(events, audited = events) {
  const index = new AuditIndex();
  const revoked = new Set(events.filter(({ type }) => type === "LeaseRevoked").map(({ data }) => data.lease));
  try {
    for (const event of audited) index.add(event);
    index.commit();
    for (const [type, list] of Object.entries({ SandboxOpened: "items", NetworkCalled: "used" })) {
      const leasesByHand = new Map();
      for (const [hand, versions] of leftByHand(events, type, leasesByHand)) {
        const { [list]: items, leases, rotate } = exposure(index, Object.fromEntries([hand.split(" ")]));
        for (const id of leasesByHand.get(hand) ?? []) {
          const lease = leases.find((one) => one.id === id);
          const flagged = rotate.some(({ secret }) => secret === `lease:${lease?.source}`);
          uphold(law.exposed, lease && (flagged || revoked.has(id)), { hand, id, lease });
        }
        for (const [key, positions] of Object.entries(versions)) {
          const item = items.find(({ scope, secret, version }) => versionOf(scope, secret, version) === key);
          const spans = item?.first_position <= positions[0] && item.last_position >= positions.at(-1);
          uphold(law.exposed, spans && item.count >= positions.length, { hand, key, positions, item });
        }
      }
    }
  } finally {
    index.close();
  }
}
