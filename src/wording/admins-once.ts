import type { PrincipalActor } from "../audit/answers.js";

/** Admins and operators are the same for every principal, so a table shows each once, under the name `anyPrincipal`. */
export function withAdminsOnce(actors: readonly PrincipalActor[], anyPrincipal: string): PrincipalActor[] {
  const isAdmin = ({ kind, role }: PrincipalActor): boolean => kind === "admin" || (role ?? kind) === "operator";
  const admins = new Map(
    actors
      .filter(isAdmin)
      .map((actor) => [actor.name, { ...actor, principal: anyPrincipal, needs_approval: undefined }]),
  );
  return [...actors.filter((actor) => !isAdmin(actor)), ...admins.values()];
}
