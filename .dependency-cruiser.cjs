/** Each folder of src, with the folders that it may import. Imports point one way, toward events. */
const pure = {
  events: [],
  rules: [],
  masking: [],
  notes: [],
  projections: ["events"],
  stacks: ["events", "notes", "rules", "sandbox-cli"],
  commands: ["events", "rules", "stacks", "projections"],
};
const core = [...Object.keys(pure), "keys", "ledger", "system", "wording"];
const mayImport = {
  ...pure,
  system: ["events", "rules", "stacks", "masking", "sandbox-cli"],
  keys: ["events", "notes", "system"],
  ledger: ["events", "projections", "commands", "keys", "system"],
  runtime: core,
  proxy: ["stacks", "client", "masking", "system"],
  isolation: ["system", "sandbox-cli"],
  features: [...core, "runtime", "proxy", "isolation"],
  audit: [...core, "runtime", "sandbox-cli"],
  lifecycle: [...core, "client", "sandbox-cli"],
  witness: [...core, "runtime", "audit"],
  server: [...core, "runtime", "features", "audit"],
  // The console runs it too, so it takes only types from elsewhere.
  wording: [],
  console: ["wording"],
  client: ["sandbox-cli"],
  "sandbox-cli": [],
};

module.exports = {
  forbidden: [
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true },
    },
    ...Object.entries(mayImport).map(([folder, allowed]) => ({
      name: `${folder}-imports`,
      severity: "error",
      from: { path: `^src/${folder}/` },
      to: {
        path: "^src/",
        pathNot: `^src/(${[folder, ...allowed].join("|")})/`,
        // The API's consumers share its types and none of its code.
        ...(["client", "console", "wording"].includes(folder) && { dependencyTypesNot: ["type-only"] }),
      },
    })),
    {
      name: "features-take-only-what-they-need",
      severity: "error",
      from: { path: "^src/(features|audit)/" },
      to: { path: "^src/runtime/chassis" },
    },
    {
      name: "pure-folders-do-no-io",
      severity: "error",
      from: { path: "^src/(events|projections|commands|wording)/" },
      to: { pathNot: ["^src/", "node_modules/(zod|lru-cache|canonicalize)/", "^(node:)?assert"] },
    },
    {
      name: "launcher-uses-built-ins-only",
      severity: "error",
      from: { path: "^src/sandbox-cli/" },
      to: { path: "node_modules" },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    // Its `paths` lead the console's `#built` imports back to src, so that these rules hold for them too.
    tsConfig: { fileName: "tsconfig.json" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node", "default"] },
  },
};
