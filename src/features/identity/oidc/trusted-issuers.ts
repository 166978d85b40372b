import type { Catalogue } from "../../../commands/stacks/catalogue.js";
import { tenantStackName } from "../../../events/names.js";
import type { Egress } from "../../../runtime/egress.js";
import { perTenant, type Tenant } from "../../../runtime/tenant.js";
import type { Issuer } from "../../../stacks/access/tenant-file.js";
import { type IssuerFetch, issuerFetch } from "./issuer-fetch.js";
import { type IssuerKeys, keysOf } from "./issuer-keys.js";

export interface TrustedIssuer {
  readonly fetch: IssuerFetch;
  readonly keys: IssuerKeys;
}

/** This node's links to issuers. Each lasts until `TENANT.yaml` changes, so any edit of it drops the cached keys. */
export class TrustedIssuers {
  readonly #egress: Egress;
  readonly #stopping: AbortSignal;
  readonly #linksOf = perTenant(() => new WeakMap<Issuer, TrustedIssuer & { readonly version: number | undefined }>());

  constructor(egress: Egress, stopping: AbortSignal) {
    this.#egress = egress;
    this.#stopping = stopping;
  }

  /** `issuer` is one of the catalogue's. */
  of(tenant: Tenant, catalogue: Catalogue, issuer: Issuer): TrustedIssuer {
    const { version, byOperator = false } = catalogue.stack(tenantStackName) ?? {};
    const links = this.#linksOf(tenant);
    const kept = links.get(issuer);
    if (kept !== undefined && kept.version === version) return kept;
    const fetch = issuerFetch(issuer, byOperator ? this.#egress : undefined, this.#stopping);
    const link = { fetch, keys: keysOf(issuer, fetch, tenant.clock), version };
    links.set(issuer, link);
    return link;
  }
}
