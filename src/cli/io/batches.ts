const batchItemsMax = 500;
const batchWaitMs = 200;

/** Groups items for printing. A slow source, such as a followed trace, gives short batches instead of late ones. */
export async function* batches<T>(items: Iterable<T> | AsyncIterable<T>): AsyncGenerator<T[]> {
  const source = (async function* (): AsyncGenerator<T> {
    yield* items;
  })();
  try {
    let pending = source.next();
    for (let first = await pending; !first.done; first = await pending) {
      const batch = [first.value];
      pending = (await fill(batch, source)).pending;
      yield batch;
    }
  } finally {
    // Not awaited: an idle source ends only once its next item arrives, and nobody wants that item.
    source.return(undefined).catch(() => {});
  }
}

/** Adds to `batch` until it is full or due, and returns the read that is still under way. */
async function fill<T>(batch: T[], source: AsyncGenerator<T>): Promise<{ pending: Promise<IteratorResult<T>> }> {
  let timer: NodeJS.Timeout | undefined;
  const due = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), batchWaitMs);
  });
  try {
    for (;;) {
      const pending = source.next();
      const next = await Promise.race([due, pending]);
      if (!next || next.done || batch.length === batchItemsMax) return { pending };
      batch.push(next.value);
    }
  } finally {
    clearTimeout(timer);
  }
}
