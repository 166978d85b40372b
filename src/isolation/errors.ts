/** Why work was not started in isolation. It is then not started at all. */
export class IsolationError extends Error {
  constructor(
    readonly code: "bad_mount" | "no_isolation",
    message: string,
  ) {
    super(message);
  }

  get exitCode(): 2 | 69 {
    return this.code === "bad_mount" ? 2 : 69;
  }
}

const install = "Install bubblewrap 0.10 or later, as with: apt install bubblewrap";

/** By what bubblewrap says. The first that fits counts. */
const cures: readonly [symptom: RegExp, cure: string][] = [
  [/Unknown option|setuid mode/, `${install}. It must not be setuid.`],
  [
    /RTM_NEWADDR|uid map/,
    "AppArmor restricts user namespaces, as on Ubuntu 24.04. Install apparmor-profiles, then run: " +
      "sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict",
  ],
  [
    /mount proc/,
    "This container allows no new /proc. With Docker, start it with: --security-opt systempaths=unconfined",
  ],
  [
    /namespace/i,
    "Turn user namespaces on with: sudo sysctl -w user.max_user_namespaces=15000 (on Debian, also " +
      "kernel.unprivileged_userns_clone=1). With Docker, start the container with: " +
      "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined",
  ],
];

function cannotStart(cause: string, cure: string): IsolationError {
  return new IsolationError("no_isolation", `isolation cannot start, so the work was not run (${cause}). ${cure}`);
}

export function bubblewrapMissing(): IsolationError {
  return process.platform === "linux"
    ? cannotStart("bwrap is not on the PATH", install)
    : cannotStart("bubblewrap needs Linux", "Run the work on a Linux machine.");
}

export function bubblewrapFailed(said: string): IsolationError {
  const cure = cures.find(([symptom]) => symptom.test(said))?.[1];
  const cause = said.trim().replace(/\s+/g, " ") || "bwrap ended without a word";
  return cannotStart(cause, cure ?? "Check that this works for your user: bwrap --unshare-all --ro-bind / / true");
}
