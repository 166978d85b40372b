import type * as z from "zod";

const issuesShownMax = 5;
const messageCharsMax = 1000;

/** Says what is wrong with outside input, field by field. It quotes names, and never a value. */
export function describeIssues(error: z.ZodError, nameOf: (field: string) => string = (field) => field): string {
  const described = error.issues.slice(0, issuesShownMax).map((issue) => {
    if (issue.code === "unrecognized_keys") return `unknown parameter: ${issue.keys.join(", ")}`;
    const { message } = issue.code === "invalid_key" ? (issue.issues[0] ?? issue) : issue;
    return issue.path.length === 0 ? message : `${nameOf(issue.path.join("."))}: ${message}`;
  });
  return described.join("; ").slice(0, messageCharsMax);
}
