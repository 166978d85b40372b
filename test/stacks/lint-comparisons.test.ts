import { expect, test } from "vitest";
import { knownOps } from "../../src/server/rule-ops.ts";
import { formatProblem, lintStacks } from "../../src/stacks/index.ts";

const lint = (condition) =>
  lintStacks({ _grant: { "1/a.txcl": `WHEN ${condition}\nEMIT @grant.res.allow = false` } }, knownOps).map(
    formatProblem,
  );

test("a deny rule for an opening over the network is told what that is called here", () => {
  expect(lint('@grant.name == "DB" && @grant.via == "network"')).toEqual([
    '_grant/1/a.txcl:1:29: warning: this is never true, since @grant.via is "exec" or "launcher" or "http"',
  ]);
});

test.each([
  ['@grant.via != "network"', "always true"],
  ['!(@grant.via == "network")', "never true"],
  ['._txc.grant.via == "HTTP"', "never true"],
  ["@grant.via =~ /^net/", "never true"],
  ["@grant.via == true", "never true"],
  ['@grant.file == "/home/ana/.netrc"', "as its sandbox writes it"],
  ['@grant.file != "./key.pem"', "always true"],
  ['@grant.kind == "secrets"', '"secret" or "capability"'],
  ['@grant.node.class == "trusted"', '"reviewed" or "unreviewed"'],
  ['@grant.secret.pull == "all"', '"none" or "reviewed" or "any"'],
  ['@grant.checks.standing == "no"', "true or false"],
  ['@grant.proposed.reason == "exists"', '"allowlist" or'],
  ["@grant.time.weekday == 7", "from 0 to 6"],
  ['@grant.time.weekday == "Sunday"', "from 0 to 6"],
  ["@grant.time.hour >= 24", "from 0 to 23"],
  ['@grant.node_class == "unreviewed"', "there is no fact @grant.node_class"],
  ['@grant.secrets.pull != "any"', "there is no fact @grant.secrets"],
  ['@grant.actor.group == "platform"', "there is no fact @grant.actor.group"],
  ['@grant.actor.groups == "platform"', '=~ /"platform"/'],
  ['@src == "web"', '"http"'],
  ['@web.req.method == "post"', "in capitals"],
])("%s is a warning", (condition, expected) => {
  expect(lint(condition)).toEqual([expect.stringContaining(expected)]);
});

test.each([
  '@grant.via == "http" || @grant.via != "exec" || @grant.via =~ /^(exec|network)$/',
  '@grant.proposed.reason == "" || @grant.secret.pull != ""',
  '@grant.checks.pull == "true" || @grant.checks.budget == false',
  '@grant.time.hour < 9 || @grant.time.minute == "59" || @grant.time.weekday == 0',
  '@grant.name == "network" || .via == "network" || .grant.via == "network" || @grant.input.via == "network"',
  '@grant.via == &concat("ht", "tp")',
])("%s is clean", (condition) => {
  expect(lint(condition)).toEqual([]);
});
