import { type Fingerprint, type SealedRef, tenantScope } from "../events/fields.js";
import type { EventData, NewEvent } from "../events/index.js";
import type { PullPolicy } from "../events/names.js";
import { liveSecret, type Secret, secretFor, secretKey } from "../projections/secrets.js";
import type { State } from "../projections/state.js";
import { required } from "../projections/table.js";
import type { DeclaredAccess } from "../stacks/access/declared-access.js";
import { neverHandedOver } from "../stacks/managers.js";
import { type Accepted, accept, type Decider, type Declined, isDeclined, refuse, reply } from "./decision.js";
import { catalogueOf } from "./stacks/catalogue.js";

export interface SecretName {
  readonly scope: string;
  readonly name: string;
}

export interface NewVersion extends SecretName {
  readonly value: SealedRef;
  /** The value's fingerprints under the ledger's other key sets, by which an audit can tell that it is not new. */
  readonly otherFingerprints?: readonly Fingerprint[];
  readonly generated?: boolean;
}

export function existingSecret(state: State, { scope, name }: SecretName): Secret | Declined {
  const where = scope === tenantScope ? "the tenant's own scope" : scope;
  return liveSecret(state, name, scope) ?? refuse("not_found", `no secret ${name} in ${where}; see: txco secrets list`);
}

/**
 * Stores all of the versions or none. `must` says what has to be true of each secret beforehand. `declared` is for
 * access files that take effect in the same commit.
 */
export function storeSecrets(
  versions: readonly NewVersion[],
  must?: "exist" | "be new",
  declared?: DeclaredAccess,
): Decider<Secret[]> {
  return (state) => {
    const events: NewEvent[] = [];
    for (const { scope, name, value, otherFingerprints = [], generated } of versions) {
      const before = existingSecret(state, { scope, name });
      if (must === "exist" && isDeclined(before)) return before;
      if (must === "be new" && !isDeclined(before)) {
        return refuse("conflict", `${name} already exists; replace it with: txco secrets rotate ${name} --generate`);
      }
      const version = (state.secrets.get(secretKey({ scope, name }))?.version ?? 0) + 1;
      // Only matches are recorded: old keys may have leaked, and must not fingerprint a new value.
      const same_as = otherFingerprints.filter(({ mac }) => state.secretMacs.get(mac));
      const compared = otherFingerprints.length > 0 && { same_as };
      events.push({
        type: "SecretVersionStored",
        data: { scope, name, version, value, ...compared, ...(generated && { generated }) },
      });
      // A name that was revoked starts at `none` whatever is declared, since the revoke may have been for an incident.
      const pull = version === 1 ? (declared ?? catalogueOf(state).access).pullOf(scope, name) : undefined;
      if (pull !== undefined && pull !== "none") events.push({ type: "SecretPolicySet", data: { scope, name, pull } });
    }
    return accept(events, (after) => versions.map((version) => required(after.secrets, secretKey(version))));
  };
}

export function setPullPolicy(name: SecretName, pull: PullPolicy): Decider<Secret> {
  return (state) => {
    const secret = existingSecret(state, name);
    if (isDeclined(secret)) return secret;
    if (secret.pull === pull) return reply(secret);
    return accept([{ type: "SecretPolicySet", data: { ...name, pull } }], (after) =>
      required(after.secrets, secretKey(name)),
    );
  };
}

/**
 * A stack whose secret is revoked does not get the tenant's of that name unless `fallBack` says so, now or later:
 * the revoke was probably meant to stop the work, not to hand it another secret.
 */
export function revokeSecret(name: SecretName, fallBack: boolean = false): Decider<Secret> {
  return (state) => {
    const done = (event: NewEvent): Accepted<Secret> =>
      accept([event], (after) => required(after.secrets, secretKey(name)));
    if (fallBack && name.scope === tenantScope) {
      return refuse("invalid_arg", "fall_back: is for a stack's own secret; name the stack with --stack");
    }
    if (fallBack && state.secrets.get(secretKey(name))?.blocksFallBack) {
      return done({ type: "SecretFallBackAllowed", data: name });
    }
    const secret = existingSecret(state, name);
    if (isDeclined(secret)) return secret;
    const blocks_fall_back = fallBack || name.scope === tenantScope ? undefined : true;
    return done({ type: "SecretRevoked", data: { ...name, blocks_fall_back } });
  };
}

/** Refuses the first of these secrets that a source names as its manager. */
export function refuseManagers(state: State, secrets: readonly { readonly name: string }[]): Declined | undefined {
  for (const { name } of secrets) {
    const source = catalogueOf(state).managers.get(name);
    if (source !== undefined) return refuse("forbidden", neverHandedOver(name, source));
  }
  return undefined;
}

/** Records a rule's use of versions that it has already decrypted. It answers false if one was replaced meanwhile. */
export function recordSecretUses(stack: string, uses: readonly EventData<"SecretUsed">[]): Decider<boolean> {
  return (state) => {
    const allCurrent = uses.every(({ scope, name, version }) => {
      const secret = secretFor(state, stack, name);
      return secret?.scope === scope && secret.version === version;
    });
    if (!allCurrent) return reply(false);
    const events = uses.map((data): NewEvent => ({ type: "SecretUsed", data }));
    return refuseManagers(state, uses) ?? accept(events, () => true);
  };
}

export function recordErasures(ids: readonly string[]): Decider<void> {
  return (state) => {
    const values = ids.filter((id) => state.erasures.get(id));
    return accept(values.length === 0 ? [] : [{ type: "SealedValuesErased", data: { values } }], () => undefined);
  };
}
