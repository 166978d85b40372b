import type { Fingerprint, SealedRef } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { owningStack } from "../../events/names.js";
import type { Principal } from "../../projections/identity/principals.js";
import { erasureOf } from "../../projections/retention.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { accept, type Decider, type Declined, isDeclined, refuse, reply } from "../decision.js";

export interface Created {
  readonly principal: Principal;
  readonly created: boolean;
}

export function isUser(principal: string): boolean {
  return principal.startsWith("user:");
}

/** The principal, provided that it exists and that `stack` manages it. */
export function managedPrincipal(state: State, stack: string, name: string): Principal | Declined {
  const principal = state.principals.get(name);
  if (principal === undefined) {
    const next = isUser(name) ? "txco user create" : `txco principal create ${name}`;
    return refuse("not_found", `no principal ${name} in this tenant; make it with: ${next} --stack ${stack}`);
  }
  if (principal.stack !== owningStack(stack)) {
    return refuse("not_owner", `${name} is managed by the stack ${principal.stack}, not by ${owningStack(stack)}`);
  }
  return principal;
}

/** A managed principal that may be given something now. */
export function enabledPrincipal(state: State, stack: string, name: string): Principal | Declined {
  const principal = managedPrincipal(state, stack, name);
  if (isDeclined(principal) || !principal.disabled) return principal;
  return refuse("user_disabled", `${name} is disabled; undo that with: txco principal enable ${name} --stack ${stack}`);
}

export function principalCreated(stack: string, principal: string): NewEvent {
  return { type: "PrincipalCreated", data: { principal, stack: owningStack(stack) } };
}

function existing(state: State, stack: string, name: string): ReturnType<Decider<Created>> {
  const principal = managedPrincipal(state, stack, name);
  return isDeclined(principal) ? principal : reply({ principal, created: false });
}

export function createPrincipal(stack: string, name: string): Decider<Created> {
  return (state) => {
    if (isUser(name)) return refuse("invalid_arg", "principal: a user: principal comes from user/create");
    if (state.principals.get(name)) return existing(state, stack, name);
    return accept([principalCreated(stack, name)], (after) => ({
      principal: required(after.principals, name),
      created: true,
    }));
  };
}

export function setDisabled(stack: string, name: string, disabled: boolean): Decider<Principal> {
  return (state) => {
    const principal = managedPrincipal(state, stack, name);
    if (isDeclined(principal)) return principal;
    if (principal.disabled === disabled) return reply(principal);
    const type = disabled ? "PrincipalDisabled" : "PrincipalEnabled";
    return accept([{ type, data: { principal: name } }], (after) => required(after.principals, name));
  };
}

/** `emails` holds the email's fingerprint under each of the ledger's key sets. It leads to no erased user. */
export function userByEmail(state: State, emails: readonly Fingerprint[]): string | undefined {
  const principals = emails.flatMap(({ mac }) => state.userEmails.get(mac) ?? []);
  return principals.find((name) => !erasureOf(state, required(state.principals, name).user?.profile));
}

export interface CreateUser {
  readonly stack: string;
  readonly email: Fingerprint;
  readonly emails: readonly Fingerprint[];
  readonly profile: SealedRef;
  readonly verified: boolean;
}

export function createUser({ stack, emails, ...user }: CreateUser): Decider<Created> {
  return (state, { newId }) => {
    const known = userByEmail(state, emails);
    if (known !== undefined) return existing(state, stack, known);
    const principal = `user:${newId("usr")}`;
    return accept([{ type: "UserCreated", data: { principal, stack: owningStack(stack), ...user } }], (after) => ({
      principal: required(after.principals, principal),
      created: true,
    }));
  };
}

export function eraseUser(stack: string, name: string): Decider<Principal> {
  return (state) => {
    const principal = managedPrincipal(state, stack, name);
    if (isDeclined(principal)) return principal;
    const profile = principal.user?.profile;
    if (profile === undefined || erasureOf(state, profile)) return reply(principal);
    return accept([{ type: "UserErased", data: { principal: name, values: [profile.id] } }], () => principal);
  };
}
