import type { ApprovalSubject } from "../../events/approvals.js";

/** Follows "to". */
export function subjectInWords(subject: ApprovalSubject): string {
  if (subject.kind === "mint") return `start with ${subject.sandboxes.map(({ name }) => name).join(", ")}`;
  const { kind, resources, http } = subject;
  const names = [...new Set(resources.map(({ name }) => name))].join(", ");
  if (http !== undefined) return `send ${http.method} to ${http.origin} with ${names}`;
  return kind === "call" ? `call ${names}` : `be handed ${names}`;
}
