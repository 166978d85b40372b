import type * as z from "zod";
import type { auditOps } from "../audit/ops/index.js";
import type { ledgerOps } from "../audit/ops/proof.js";
import type { agentOps } from "../features/agents/ops.js";
import type { approvalOps } from "../features/approvals/ops.js";
import type { feedOps } from "../features/feeds/ops.js";
import type { tokenOps } from "../features/identity/credential-ops.js";
import type { personOps } from "../features/identity/person-ops.js";
import type { issuerOps } from "../features/issuer/ops.js";
import type { leaseOps } from "../features/leases/ops.js";
import type { secretOps } from "../features/secrets/ops.js";
import type { accessOps } from "../features/stacks/access-export.js";
import type { dispatchOps } from "../features/stacks/dispatch-op.js";
import type { initOps } from "../features/stacks/init-op.js";
import type { stackOps } from "../features/stacks/ops.js";
import type { planOps } from "../features/stacks/plan/op.js";
import type { keyOps } from "../features/tenants/key-ops.js";
import type { tenantOps } from "../features/tenants/ops.js";
import type { consoleOps } from "./console/link-op.js";
import type { ruleFamilies } from "./rule-ops.js";

/** Every op that the admin listener serves, by `family/verb`. `features.ts` does not compile until it supplies each. */
type Api = typeof ruleFamilies &
  typeof accessOps &
  typeof agentOps &
  typeof approvalOps &
  typeof auditOps &
  typeof consoleOps &
  typeof dispatchOps &
  typeof feedOps &
  typeof initOps &
  typeof issuerOps &
  typeof keyOps &
  typeof leaseOps &
  typeof ledgerOps &
  typeof personOps &
  typeof planOps &
  typeof secretOps &
  typeof stackOps &
  typeof tenantOps &
  typeof tokenOps;

export type OpName = keyof Api;
export type OpParams<Name extends OpName> = z.input<Api[Name]["params"]>;
export type OpResult<Name extends OpName> = z.output<Api[Name]["result"]>;
