import { law, uphold } from "./law.js";

/** `stored` is the tenant's ledger as the store has it, at the moment that the credential is made. */
export function checkIntent(name, stored) {
  const isIntent = ({ body }) => body.includes(name) && JSON.parse(body).type === "LeaseRequested";
  uphold(law.intended, stored.findLast(isIntent), { name });
}

const about = ({ id, name, grant, server }, problem) => ({ problem, id, name, server, grant: grant.id });

/**
 * What holds at every moment, whatever fails: a live run has its credential, and one that is confirmed as gone is gone.
 * `held` has the database's credentials, by name. One that is `restored` came back with a backup of its server.
 */
export function checkHeld(leases, held) {
  for (const lease of leases.open) {
    const owed = lease.recallable && lease.issued && !leases.hasEnded(lease);
    uphold(law.recalled, !owed || held.get(lease.name)?.server === lease.server, about(lease, "a live run lost it"));
  }
  for (const { lease: id, restored } of held.values()) {
    const lease = leases.all.get(id);
    uphold(law.recalled, restored || leases.open.has(lease), about(lease, "it exists, though confirmed as gone"));
  }
}

/** What holds once faults have stopped, and a node whose clock says `now` has had its turns. */
export function checkSettled(leases, held, now) {
  checkHeld(leases, held);
  for (const lease of [...leases.open].filter(({ recallable }) => recallable)) {
    const { issued, name, grant } = lease;
    uphold(law.recalled, !leases.hasEnded(lease) && now < grant.expiresAt, about(lease, "it outlives its grant"));
    uphold(law.recalled, !issued || held.get(name).expiresAt >= grant.expiresAt, about(lease, "it was not extended"));
  }
  for (const { lease: id, restored } of held.values()) {
    const lease = leases.all.get(id);
    // Once the manager's value is erased, nothing leads to its server.
    uphold(law.recalled, !restored || lease.managerRevoked, about(lease, "no sweep found it"));
  }
}
