import { ruleFileBytesMax } from "../rules/index.js";

export const stackLimits = {
  fileBytesMax: ruleFileBytesMax,
  pathBytesMax: 512,
  filesPerStackMax: 1000,
  stacksMax: 256,
  totalBytesMax: 16 * 1024 * 1024,
  yamlAliasesMax: 64,
  yamlDepthMax: 16,
  yamlTokensMax: 20_000,
  problemsPerFileMax: 20,
} as const;

export const fileTooLarge = `the file is over the limit of ${stackLimits.fileBytesMax} bytes; shorten or split it`;
