// The made-up company whose history is generated: its stacks, secrets and principals.

function sandbox(description, env) {
  const lines = Object.entries(env).map(([variable, secret]) => `  ${variable}: secret:${secret}\n`);
  return `description: ${description}\nenv:\n${lines.join("")}`;
}

export const stacks = {
  release: {
    "SANDBOXES/github.yaml": sandbox("push tags", { GH_TOKEN: "GITHUB_PAT" }),
    "SANDBOXES/registry.yaml": sandbox("publish packages", { NODE_AUTH_TOKEN: "NPM_TOKEN" }),
    "SANDBOXES/errors.yaml": sandbox("upload source maps", { SENTRY_AUTH_TOKEN: "SENTRY_TOKEN" }),
    "SANDBOXES/cloud.yaml": sandbox("roll out", { AWS_SECRET_ACCESS_KEY: "AWS_DEPLOY_KEY" }),
    "SANDBOXES/database.yaml": sandbox("migrate", { DATABASE_URL: "PROD_DB_DSN" }),
  },
  data: {
    "SANDBOXES/warehouse.yaml": sandbox("load the warehouse", { WAREHOUSE_URL: "WAREHOUSE_DSN" }),
    "SANDBOXES/backup.yaml": sandbox("dump and encrypt", { DATABASE_URL: "PROD_DB_DSN", AGE_KEY: "BACKUP_KEY" }),
  },
  support: {
    "SANDBOXES/helpdesk.yaml": sandbox("answer tickets", { HELPDESK_TOKEN: "HELPDESK_TOKEN" }),
    "SANDBOXES/crm.yaml": "description: look customers up\ncapabilities: [crm.lookup]\n",
  },
  crm: {
    "CAPS/crm.lookup.yaml": "description: find a customer\n",
    "100/answer.txcl": 'WHEN @cap.name == "crm.lookup"\n  EMIT ._cap.output.plan = "team"\n',
  },
  oncall: { "SANDBOXES/database.yaml": sandbox("repair production", { DATABASE_URL: "PROD_DB_DSN" }) },
};

export const grantRules = {
  "100/deploy-hours.txcl": `# Nothing is rolled out at night.
WHEN @grant.name == "AWS_DEPLOY_KEY" && (@grant.time.hour < 7 || @grant.time.hour >= 20)
  EMIT @grant.res.allow = false, @grant.res.reason = "outside deploy hours"
`,
  "200/break-glass.txcl": `# Whoever is on call may work from a laptop, and past the budget.
WHEN @grant.principal.id == "team:oncall" && @grant.checks.allowlist == true && @grant.checks.standing == true
  EMIT @grant.res.allow = true, @grant.res.reason = "break glass"
`,
};

/** Each secret's pull policy. */
export const secrets = {
  GITHUB_PAT: "reviewed",
  NPM_TOKEN: "reviewed",
  SENTRY_TOKEN: "any",
  AWS_DEPLOY_KEY: "reviewed",
  PROD_DB_DSN: "reviewed",
  WAREHOUSE_DSN: "reviewed",
  BACKUP_KEY: "reviewed",
  HELPDESK_TOKEN: "any",
  LEGACY_FTP_PASSWORD: "reviewed",
};

/** The stack that manages each principal, and its first standing grants with their reason. */
export const principals = {
  "service:release": {
    stack: "release",
    reason: "OPS-101 production deploys",
    holds: ["GITHUB_PAT", "NPM_TOKEN", "SENTRY_TOKEN", "AWS_DEPLOY_KEY", "PROD_DB_DSN"],
  },
  "service:preview": {
    stack: "release",
    reason: "OPS-102 pull request builds",
    holds: ["SENTRY_TOKEN", "AWS_DEPLOY_KEY"],
  },
  "service:etl": { stack: "data", reason: "DATA-7 nightly load", holds: ["WAREHOUSE_DSN", "LEGACY_FTP_PASSWORD"] },
  "service:backup": { stack: "data", reason: "DATA-9 nightly backup", holds: ["PROD_DB_DSN", "BACKUP_KEY"] },
  "agent:support": { stack: "support", reason: "SUP-31 ticket triage", holds: ["HELPDESK_TOKEN", "crm.lookup"] },
  "agent:research": { stack: "support", reason: "SUP-32 account research", holds: ["crm.lookup"] },
  "team:oncall": { stack: "oncall", reason: "OPS-110 incident response", holds: ["PROD_DB_DSN"] },
};

/** Values are predictable, so that a reader can play the responder who found one. */
export function exampleValue(name, version) {
  return `example-${name.toLowerCase().replaceAll("_", "-")}-v${version}`;
}
