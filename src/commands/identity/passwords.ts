import type { EventData, NewEvent } from "../../events/index.js";
import type { Password } from "../../projections/identity/principals.js";
import type { State } from "../../projections/state.js";
import { required, rows, under } from "../../projections/table.js";
import { accept, type Decider, isDeclined, refuse, reply } from "../decision.js";
import { enabledPrincipal, isUser, managedPrincipal, principalCreated } from "./principals.js";

const livePasswordsMax = 64;

function livePasswords(state: State, principal: string): Password[] {
  return rows(state.livePasswords, { prefix: under(principal), reverse: true }).map((id) =>
    required(state.passwords, id),
  );
}

export function createPassword(stack: string, data: EventData<"PasswordCreated">): Decider<Password> {
  return (state) => {
    const events: NewEvent[] = [];
    if (state.principals.get(data.principal) === undefined && !isUser(data.principal)) {
      events.push(principalCreated(stack, data.principal));
    } else {
      const principal = enabledPrincipal(state, stack, data.principal);
      if (isDeclined(principal)) return principal;
    }
    if (livePasswords(state, data.principal).length >= livePasswordsMax) {
      return refuse("too_many", `${data.principal} already has ${livePasswordsMax} live credentials; revoke one first`);
    }
    events.push({ type: "PasswordCreated", data });
    return accept(events, (after) => required(after.passwords, data.password_id));
  };
}

/** An absent `stack` is an auditor's, who reads what any stack manages. */
export function listPasswords(stack: string | undefined, name: string): Decider<Password[]> {
  return (state) => {
    if (state.principals.get(name) === undefined && !isUser(name)) return reply([]);
    const principal = stack === undefined ? undefined : managedPrincipal(state, stack, name);
    return principal !== undefined && isDeclined(principal) ? principal : reply(livePasswords(state, name));
  };
}

export function revokePassword(
  stack: string,
  id: string,
  pinnedTo: string | undefined,
): Decider<{ password: Password; revoked: boolean }> {
  return (state) => {
    const password = state.passwords.get(id);
    if (password === undefined || (pinnedTo ?? password.principal) !== password.principal) {
      return refuse("not_found", `no credential ${id} in this tenant`);
    }
    const principal = managedPrincipal(state, stack, password.principal);
    if (isDeclined(principal)) return principal;
    if (password.revokedAt !== undefined) return reply({ password, revoked: false });
    return accept([{ type: "PasswordRevoked", data: { password_id: id, principal: password.principal } }], (after) => ({
      password: required(after.passwords, id),
      revoked: true,
    }));
  };
}

/** The password's row, if it may sign its principal in for `scope`. The caller still compares the fingerprint. */
export function usablePassword(state: State, id: string, scope: string | undefined): Password | undefined {
  const password = state.passwords.get(id);
  if (password === undefined || password.revokedAt !== undefined) return undefined;
  if (required(state.principals, password.principal).disabled) return undefined;
  return scope === undefined || password.scopes.some((held) => covers(held, scope)) ? password : undefined;
}

function covers(held: string, wanted: string): boolean {
  const wantedParts = wanted.split(":");
  return held.split(":").every((part, index) => part === "*" || part === wantedParts[index]);
}
