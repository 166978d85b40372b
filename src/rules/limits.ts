// Every limit is a count, never a duration, so that a replay stops exactly where the original run did.

export const ruleFileBytesMax = 256 * 1024;
export const nestingLevelsMax = 64;
export const pathSegmentsMax = 64;
export const arrayIndexMax = 9999;
/** These two count all the regexes of one rule together. */
export const regexCharactersMax = 2048;
export const regexInstructionsMax = 20_000;

export const scopesEnteredMax = 500;
export const valueLevelsMax = 128;
/** Sizes approximate the length of the value's JSON text. */
export const valueCharactersMax = 8 * 1024 * 1024;
export const envelopeCharactersMax = 16 * 1024 * 1024;

/** A step is at most about a tenth of a microsecond of work. */
export const strictStepsMax = 150_000;
export const stepsMax = 30_000_000;
/** After this much, a run pauses before its next rule. A strict run has ended by then, so it never pauses. */
export const stepsBetweenPauses = 200_000;
/** One rule lets other work go first this often too, between its calls and inside those that read or write JSON. */
export const stepsPerSlice = 20_000;
/** The most for one rule. It is enough to decode and parse the largest request, or to search a command's output. */
export const stepsWithoutPauseMax = 10_000_000;
