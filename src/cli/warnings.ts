import { note, type Session } from "./session.js";

export function warnAbout({ warnings }: { warnings: string[] }): void {
  for (const warning of warnings) note(`warning: ${warning}`);
}

export function printWithWarnings(session: Session, answer: { warnings: string[] }): void {
  warnAbout(answer);
  session.record(session.json ? answer : { ...answer, warnings: undefined });
}
