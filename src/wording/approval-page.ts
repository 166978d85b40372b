import type { Sandbox } from "../events/names.js";
import type { OpResult } from "../server/api.js";

type Detail = OpResult<"approval/show">;

type Counted = Pick<Detail, "state" | "policies" | "approvers" | "cause">;

export function votesInWords({ state, policies, approvers: all, cause }: Counted): string {
  if (cause === "break_glass") return "none: break glass";
  if (state === "used") return `approved by ${all.join(", ")}`;
  return policies.map(({ name, approvers = [], count }) => `${name} ${approvers.length}/${count}`).join(", ");
}

/** These draw nothing, so they could carry text past an approver. */
const unseen = /[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Zl}\p{Zp}]/gu;

function spelledOut(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** In quotes, so that where it ends is plain and it cannot pass for the page's own words. */
function quoted(value: unknown): string | undefined {
  return value === undefined ? undefined : JSON.stringify(value).replace(unseen, spelledOut);
}

function sandboxRows(sandbox: Sandbox, declared: Readonly<Record<string, unknown>> = {}): object {
  const { name: _name, hash: _hash, env, files = [], leases = [], capabilities, ...rest } = sandbox;
  const unlessEmpty = (items: string[]): string[] | undefined => (items.length > 0 ? items : undefined);
  return {
    env: unlessEmpty(env.map(({ variable, secret }) => `${variable}=secret:${secret}`)),
    files: unlessEmpty(files.map(({ path, secret }) => `${path}=secret:${secret}`)),
    leases: unlessEmpty(leases.map(({ source, env: variable, file }) => `${variable ?? file}=lease:${source}`)),
    capabilities: unlessEmpty(capabilities),
    ...rest,
    ...Object.fromEntries(Object.entries(declared).map(([key, value]) => [key, quoted(value)])),
  };
}

function boundTo({ subject, declared, input, request, input_unreadable }: Detail): object {
  if (subject.kind === "mint") {
    const { kind: _kind, sandboxes, run = "(any name)", ttl, renew_for, ...terms } = subject;
    const contents = sandboxes.map((sandbox) => [sandbox.name, sandboxRows(sandbox, declared?.[sandbox.name])]);
    const times = { ttl: `${ttl} s`, renew_for: `${renew_for ?? ttl} s in all, with its renewals and children` };
    return { ...terms, run, ...times, sandbox: Object.fromEntries(contents) };
  }
  const { kind: _kind, http: _http, input: _fingerprint, resources, ...terms } = subject;
  return {
    ...terms,
    resources: resources.map(({ kind, name, sandbox }) => `${kind} ${name}${sandbox ? ` through ${sandbox}` : ""}`),
    input: input_unreadable ? "(erased or lost, so it cannot be shown)" : quoted(input),
    request: request && {
      ...request,
      headers: request.headers.map(({ name, value }) => `${name}: ${quoted(value)}`),
      body: quoted(request.body),
    },
  };
}

/** The rows of `txco approval show`. The printer escapes control and bidirectional characters in each. */
export function approvalPage(approval: Detail): object {
  const { id, state, summary, requested_by, requested_at, requester, policies, barred, votes } = approval;
  const approvers = policies.map(({ name, count, by }) => {
    const people = by.map(({ person, group }) => person ?? `the group ${group}`);
    return [name, `${count} of ${people.join(", ")}`];
  });
  const cast = votes.map(({ person, at, counts, reason }) => [
    person,
    `approved at ${at}${counts ? "" : ", which no longer counts"}${reason ? `: ${quoted(reason)}` : ""}`,
  ]);
  return {
    id,
    state,
    asks_to: summary,
    requested_by,
    claims: requester.claims?.map(({ name, value }) => `${name} ${quoted(value)}`),
    requested_at,
    ...boundTo(approval),
    lease: approval.leases,
    reason: approval.requester_reason && `(the requester's own claim, unchecked) ${quoted(approval.requester_reason)}`,
    policy: Object.fromEntries(approvers),
    votes: votesInWords(approval),
    vote: cast.length > 0 ? Object.fromEntries(cast) : undefined,
    barred: barred.length > 0 ? barred : undefined,
    expires_at: approval.expires_at,
    ended_at: approval.ended_at,
    ended_by: approval.ended_by,
    cause: approval.cause,
    denial_reason: quoted(approval.denial_reason),
    digest: approval.digest,
  };
}
