/** What episodes with feeds must meet, in the form of `../outcomes.ts`. */
export const wantedWithFeeds = {
  steps: 1500,
  perThousand: { "post 200": 50, "checkpoint cosigned": 30 },
  once: {
    post: "410 413 429 503 lost unanswered hung late repeated",
    stored: "FeedRewound FeedRemoved FeedEnded FeedStalled FeedRecovered FeedSecretUsed",
    checkpoint: "other_size lost unanswered hung late",
    fork: "inconsistent",
    slot: "conflict unacknowledged",
    crash: "node witness",
    clock: "forward back",
    store: "cut",
    settled: "stuck disabled current",
  },
};
