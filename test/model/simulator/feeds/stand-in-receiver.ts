/** The statuses that the receiver of one feed may go on giving, each with its weight. */
const moods = [
  [8, 200],
  [4, 503],
  [1, 429],
  [3, 410],
  [5, 413],
];

/** Stands in for every feed's receiver. */
export class StandInReceiver {
  /** By feed. Any other is answered 200. */
  statuses = new Map();

  constructor(readonly world) {}

  changeMood(feed) {
    this.statuses.set(feed, this.world.dice.weighted(moods));
  }

  call(request) {
    const { feedLaws, count, judge } = this.world;
    const sent = judge(() => feedLaws.sent(request));
    if (sent === undefined) return { kind: "post", arrives: () => undefined };
    return {
      kind: "post",
      arrives: () => this.#answer(sent),
      answered: (status) => {
        count(`post ${status}`);
        if (status === 200 && sent.life.acknowledged.has(sent.positions[0])) count("post repeated");
        feedLaws.answered(sent, status);
        this.world.afterAnswer(status);
      },
    };
  }

  #answer({ life, positions }) {
    const status = this.statuses.get(life.first.data.feed) ?? 200;
    if (status === 413 && positions.length <= 2) return { status: 200 };
    return { status, headers: status === 429 ? { "retry-after": "20" } : {} };
  }
}
