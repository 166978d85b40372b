import * as z from "zod";

function named(pattern: RegExp, expected: string, lengthMax: number): z.ZodString {
  const error = (issue: { input?: unknown }): string =>
    issue.input === undefined ? `is required: ${expected}` : `must be ${expected}`;
  return z
    .string({ error })
    .max(lengthMax, { error: `must be at most ${lengthMax} characters`, abort: true })
    .regex(pattern, { error });
}

/** Free text of at most `bytesMax` bytes of UTF-8. */
export function text(bytesMax: number): z.ZodString {
  const error = `must be at most ${bytesMax} bytes`;
  return z
    .string()
    .max(bytesMax, { error, abort: true })
    .refine((value) => Buffer.byteLength(value) <= bytesMax, { error });
}

/** An id with the given prefix, such as `rgr`. */
export function idOf(prefix: string): z.ZodString {
  return named(new RegExp(`^${prefix}_[A-Za-z0-9]+$`), `an id that starts with ${prefix}_`, 64);
}

export const systemTenant = "_system";
export const grantStackName = "_grant";
/** `TENANT.yaml` is stored, versioned and rolled back as the only file of this stack. */
export const tenantStackName = "_sys/tenant";

export const tenantName = named(/^[a-z0-9][a-z0-9_-]*$/, "lowercase letters, digits, _ and -, such as acme", 63);

export const principalName = named(
  /^[a-z][a-z0-9_-]{0,31}:[A-Za-z0-9_][A-Za-z0-9._@+-]{0,127}$/,
  "kind:name, such as service:release",
  161,
);

export const runName = named(
  /^[A-Za-z0-9_][A-Za-z0-9._@+:/-]*$/,
  "letters, digits and . _ @ + : / -, such as deploy-42",
  128,
);

export const secretName = named(
  /^[A-Za-z][A-Za-z0-9_]*$/,
  "a letter, then letters, digits and _, such as GITHUB_PAT",
  128,
);

export const capabilityName = named(
  /^[a-z][a-z0-9_-]{0,63}(\.[a-z][a-z0-9_-]{0,63}){0,7}$/,
  "1 to 8 lowercase words joined by dots, such as crm.lookup",
  519,
);

export const workspaceName = named(
  /^[a-z0-9][a-z0-9-]{0,62}(\/[a-z0-9][a-z0-9-]{0,62}){0,3}$/,
  "1 to 4 lowercase names joined by slashes, such as build",
  255,
);

export const sandboxName = named(
  /^[a-z][a-z0-9_-]*$/,
  "a lowercase letter, then lowercase letters, digits, _ and -, such as github",
  64,
);

export const sourceName = named(
  /^[a-z][a-z0-9_-]*$/,
  "a lowercase letter, then lowercase letters, digits, _ and -, such as orders-db",
  64,
);
export const sourceKindName = named(/^[a-z][a-z0-9_]*$/, "a kind of source, such as postgres", 32);

export const variableName = named(/^[A-Za-z_][A-Za-z0-9_]*$/, "a letter or _, then letters, digits and _", 128);

export const filePath = named(
  /^(\$[A-Za-z_]\w{0,127}|(?!(.*\/)?\.\.?(\/|$))(~\/)?[\w.@+-]+(\/[\w.@+-]+)*)$/,
  "a path such as conf/app.key or ~/.ssh/id_ed25519, whose parts are letters, digits and . _ @ + - and never . or .., or a variable such as $KUBECONFIG",
  255,
);

/** The variable that is to hold a file's private path, if the file is declared as `$NAME`. */
export function variableOfFile(path: string): string | undefined {
  return path.startsWith("$") ? path.slice(1) : undefined;
}

export const stackName = named(
  /^[A-Za-z0-9_][A-Za-z0-9._-]*(\/[A-Za-z0-9_][A-Za-z0-9._-]*){0,7}$/,
  "letters, digits and . _ -, in parts joined by slashes, such as release or web/canary",
  128,
);

export const personHandle = named(
  /^[a-z0-9][a-z0-9._-]*$/,
  "a handle: lowercase letters, digits and . _ -, and never an email",
  64,
);
export const groupName = named(/^[a-z0-9][a-z0-9._-]*$/, "lowercase letters, digits and . _ -, such as platform", 64);
export const approvalPolicyName = named(
  /^[a-z0-9][a-z0-9._-]*$/,
  "lowercase letters, digits and . _ -, such as production",
  64,
);
export const approvalPoliciesMax = 64;
export const issuerName = named(/^[a-z0-9][a-z0-9._-]*$/, "lowercase letters, digits and . _ -, such as github", 64);

/** Whether the text holds an email address, which no file or event may. */
export function holdsEmail(value: string): boolean {
  return /[\w.+*-]@[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,}(?![\w/-])/i.test(value);
}

export const nodeClass = z.enum(["reviewed", "unreviewed"]);
export type NodeClass = z.infer<typeof nodeClass>;

export const pullPolicy = z.enum(["none", "reviewed", "any"]);
export type PullPolicy = z.infer<typeof pullPolicy>;

export const resourceKind = z.enum(["secret", "capability", "lease"]);
export type ResourceKind = z.infer<typeof resourceKind>;

/** A name's grammar depends on its kind. */
export const nameOfKind = { secret: secretName, capability: capabilityName, lease: sourceName } as const;

export const sandboxVariablesMax = 32;
export const sandboxFilesMax = 8;
export const sandboxCapabilitiesMax = 32;
export const sandboxOriginsMax = 32;

/** What a mint copies of a sandbox. `env` pairs each variable with a secret's name, in the variables' byte order. */
export const sandbox = z.strictObject({
  name: sandboxName,
  env: z.array(z.strictObject({ variable: variableName, secret: secretName })).max(sandboxVariablesMax),
  capabilities: z.array(capabilityName).max(sandboxCapabilitiesMax),
  files: z
    .array(z.strictObject({ path: filePath, secret: secretName }))
    .max(sandboxFilesMax)
    .optional(),
  /** The variables and files that a source fills. Each has `env` or `file`. */
  leases: z
    .array(
      z.strictObject({
        source: sourceName,
        env: variableName.optional(),
        file: filePath.optional(),
        /** The SHA-256 of the source's stored file, if the sandbox has an `approval`. */
        hash: z.string().length(64).optional(),
      }),
    )
    .max(sandboxVariablesMax + sandboxFilesMax)
    .optional(),
  /** Where its variables are also given as a file. */
  dotenv: filePath.optional(),
  /** The secrets that its network uses. It is absent just when the sandbox has no network. */
  uses: z.array(secretName).max(sandboxOriginsMax).optional(),
  /** The policies that hold back a mint of it. */
  approval: z.array(approvalPolicyName).max(approvalPoliciesMax).optional(),
  /** The SHA-256 of its stored file, if that declares more than is copied here. */
  hash: z.string().length(64).optional(),
});
export type Sandbox = z.infer<typeof sandbox>;

/** One secret, and the variable or the file that it fills. */
export interface SecretSlot {
  readonly secret: string;
  readonly env?: string;
  readonly file?: string;
}

/** What opening a sandbox asks for, in the order in which it is decided. */
export function slotsOf({ env, files = [] }: Sandbox): SecretSlot[] {
  return [
    ...env.map(({ variable, secret }) => ({ secret, env: variable })),
    ...files.map(({ path, secret }) => ({ secret, file: path })),
  ];
}

/** The secrets that opening a sandbox releases. Each costs one call. */
export function releasedBy(sandbox: Sandbox): string[] {
  return [...new Set(slotsOf(sandbox).map(({ secret }) => secret))];
}

/** The sources from which opening a sandbox takes a lease. Each costs one call. */
export function leasedBy({ leases = [] }: Sandbox): string[] {
  return [...new Set(leases.map(({ source }) => source))];
}

/** The variables that hold a secret or a lease, sorted. */
export function maskedVariablesOf({ env, leases = [] }: Sandbox): string[] {
  return [...env.map(({ variable }) => variable), ...leases.flatMap((slot) => slot.env ?? [])].sort();
}

/** Every file that opening a sandbox makes. */
export function pathsOf({ files = [], leases = [], dotenv }: Sandbox): string[] {
  const leased = leases.flatMap(({ file }) => file ?? []);
  return [...files.map(({ path }) => path), ...leased, ...(dotenv === undefined ? [] : [dotenv])];
}

/** A path that is among `paths` twice, or that another of them needs as a folder. */
export function clashingPath(paths: readonly string[]): string | undefined {
  return paths.find((path, index) => paths.some((other, at) => at !== index && `${other}/`.startsWith(`${path}/`)));
}

/** The stack that owns what `stack` writes: `web/canary` and `web/_mail` are both `web`. */
export function owningStack(stack: string): string {
  return stack.split("/", 1)[0] ?? stack;
}

/** The stack whose sandboxes, workspaces and secrets `stack` uses: `web/_mail` uses those of `web`. */
export function appStack(stack: string): string {
  return stack.split("/_", 1)[0] ?? stack;
}
