import { backingOff } from "./back-off.js";
import { type CommandLine, LaunchError } from "./command-line.js";
import { type Opening, openingIn, parseAnswer } from "./opening.js";
import { type Answer, post } from "./post.js";
import { approvalWaitPath, grantEndedNote, NotApproved, onceApproved } from "./waiting.js";

type Post = (path: string, body: object) => Promise<Answer>;

/** Opens the sandboxes and answers what they give, or throws a `LaunchError` or `NotApproved`. */
export async function openSandboxes(
  socketPath: string,
  token: string,
  { sandboxes, reason, waitSeconds }: CommandLine,
  onHeld: (id: string) => void,
): Promise<Opening> {
  if (!/^[!-~]+$/.test(token)) {
    throw new LaunchError(69, "TXCO_RUN_GRANT is not a token. Check it for spaces and line endings.");
  }
  const ask: Post = (path, body) =>
    postPatiently(socketPath, token, path, JSON.stringify(body)).catch((error: NodeJS.ErrnoException) => {
      const cause = error.code ?? error.message;
      throw new LaunchError(69, `could not ask the chassis at ${socketPath} (${cause}). Check that it is running.`);
    });
  return onceApproved(async () => openingFrom(await ask("/v1/open", { sandboxes, reason }), sandboxes), {
    seconds: waitSeconds,
    onHeld,
    heldBy: (error) => (error instanceof NotApproved ? error.approval : undefined),
    isPassing: (error) => error instanceof LaunchError && error.exitCode === 69,
    poll: async (id, timeout) => stateFrom(await ask(approvalWaitPath, { id, timeout }), id),
  });
}

function stateFrom({ status, body }: Answer, id: string): string {
  if (status === 200) return printable(parseAnswer(body).state);
  throw status === 403 ? new LaunchError(77, grantEndedNote(id)) : new LaunchError(69, `HTTP ${status}`);
}

function openingFrom(response: Answer, sandboxes: string[]): Opening {
  const answer = parseAnswer(response.body);
  const { status } = response;
  const opening = status === 200 ? openingIn(answer) : undefined;
  if (opening) return opening;
  if (status === 403 && answer.error?.code === "refused") throw refusal(response, sandboxes);
  if (status === 409 && answer.error?.approval) throw new NotApproved(printable(answer.error.approval), "pending");
  if (status === 400 && answer.error?.code === "bad_request") {
    throw new LaunchError(2, printable(answer.error.message ?? "the chassis cannot open these sandboxes together"));
  }
  if (status === 422) throw new LaunchError(65, printable(answer.error?.message));
  if (status === 429) throw new LaunchError(69, printable(answer.error?.message));
  const cause = status === 503 ? "could not decide" : `gave an answer that is not an opening (HTTP ${status})`;
  throw new LaunchError(69, `the chassis ${cause}. Try again, or see its log.`);
}

async function postPatiently(socketPath: string, token: string, path: string, body: string): Promise<Answer> {
  const waitAfter = backingOff();
  for (;;) {
    const answer = await post(socketPath, token, path, body);
    const waitMs = answer.status === 429 ? waitAfter(answer.header("Retry-After")) : undefined;
    if (waitMs === undefined) return answer;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
}

function refusal({ header }: Answer, sandboxes: string[]): LaunchError {
  const refused = `${printable(header("Txco-Sandbox") ?? sandboxes.join(", "))}: refused`;
  const rid = header("Txco-Rid");
  return new LaunchError(77, rid ? `${refused}\nTo see why: txco audit explain ${printable(rid)}` : refused);
}

function printable(text: unknown): string {
  return String(text).replace(/[^ -~]/g, " ");
}
