export const law = {
  durable: "no release without a durable event",
  narrower: "a child never exceeds its parent",
  ended: "nothing is released after an end",
  conserved: "budget is conserved",
  bounded: "a credential causes no release outside its scope or after its end",
  admitted: "nobody gets a release that the files in force do not admit",
  offboarded: "a disabled person causes no release",
  atomic: "an apply is all or nothing",
  planned: "a plan says who gains and loses what",
  exposed: "every value that left shows under all who had a hand in it",
  replayed: "replay rebuilds identical state",
  decided: "every decision replays",
  retained: "a value is erased when its retention ends, and no sooner",
  approved: "an approval allows at most one thing, and only what was shown",
  recalled: "every lease of an ended grant is revoked in the end",
  intended: "no credential exists before its intent is durable",
  once: "a control takes effect at most once",
  selected: "a request holds just the durable events that its feed selects",
  ordered: "a feed passes no event that was not acknowledged",
  delivered: "every event that a feed selects arrives",
  identified: "a batch keeps its id, and shares it with no other",
  confided: "a feed's secret leaves only where it is recorded to go",
  stalled: "stalls and recoveries are recorded truly",
  extended: "a witness cosigns only a stored head that extends its last",
  cosigned: "every head is cosigned in the end, with no false alarm",
};

export function uphold(name, holds, about) {
  if (!holds) throw new Error(`the law "${name}" is broken by ${JSON.stringify(about)}`);
}
