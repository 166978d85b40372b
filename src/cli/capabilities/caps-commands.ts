import type { Command } from "commander";
import type { Access } from "../../features/capabilities/access-route.js";
import { waitingNote } from "../../sandbox-cli/waiting.js";
import { askPatiently } from "../approvals/requester.js";
import { type WaitFlags, withWaitFlags } from "../approvals/wait-flags.js";
import { inputFlag, readJsonInput } from "../io/json-input.js";
import { type Column, printJson } from "../io/output.js";
import { act, addCommand, addListCommand, note } from "../session.js";
import { checkCapabilityName, WorkLink } from "./work-link.js";

type Listed = Access["capabilities"][number];

function fieldsOf({ input }: Listed): string {
  return Object.entries(input)
    .map(([field, { required }]) => (required ? field : `[${field}]`))
    .join(" ");
}

const columns: Column<Listed>[] = [
  { header: "CAPABILITY", value: (capability) => capability.name },
  { header: "STACK", value: (capability) => capability.stack },
  { header: "INPUT", value: fieldsOf },
  { header: "DESCRIPTION", value: (capability) => capability.description },
];

/** Work that is given a credential too asks with that. */
function isInsideWork(): boolean {
  const { TXCO_RUN_GRANT, TXCO_TOKEN, TXCO_GRANT_SOCK, TXCO_URL } = process.env;
  return Boolean(TXCO_RUN_GRANT && !TXCO_TOKEN && (TXCO_GRANT_SOCK || TXCO_URL));
}

export function capsCommands(program: Command): void {
  const caps = addCommand(program, "caps", "list capabilities, and call one", "txco caps list");
  const listing = "list the capabilities that stacks answer; inside work, those that its run grant names";
  addListCommand(caps, "list", listing, "txco caps list").action(
    act(async (session) => {
      if (!isInsideWork()) {
        const none = "No capabilities. A stack declares one in CAPS/NAME.yaml.";
        return session.listResult(await session.client.call("caps/list", {}), columns, none);
      }
      const { capabilities: items } = await new WorkLink().access();
      const none = "No capabilities. This run grant's sandboxes name none.";
      return session.listResult({ count: items.length, items }, columns, none);
    }),
  );

  const example = `"$TXCO_BIN" caps call crm.lookup --input '{"email": "buyer@example.com"}'`;
  const calling = "from inside work that holds a run grant: call one, and print its output";
  withWaitFlags(addCommand(caps, "call <name>", calling, example))
    .option(...inputFlag)
    .action(
      act(async (session, options: WaitFlags & { input?: string }, name: string) => {
        const input = await readJsonInput(options.input);
        checkCapabilityName(name);
        const link = new WorkLink();
        const answer = await askPatiently(() => link.call(name, input, options.reason), {
          ...link.polling(),
          seconds: options.wait ?? 0,
          onHeld: (id) => note(`txco: ${waitingNote(id)}`),
        });
        printJson(session.json ? answer : answer.output);
      }),
    );
}
