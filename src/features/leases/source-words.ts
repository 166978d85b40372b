import type { Source } from "../../stacks/source-file.js";
import { sourceKinds } from "./kinds.js";

/** What a lease of this source gives, whoever may take it. */
export function leaseInWords({ kind: name, settings, manager }: Omit<Source, "name">): string {
  const kind = sourceKinds.get(name);
  const parsed = kind?.settings.safeParse(settings);
  const access = kind && parsed?.success ? kind.access(parsed.data) : `a credential of the kind ${name}`;
  return manager === undefined ? access : `${access}, made with ${manager}`;
}
