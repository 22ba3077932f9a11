/** Marks work that may never be awaited, so that its failure does not end the process. */
export function unawaited<Result>(work: Promise<Result>): Promise<Result> {
  work.catch(() => {});
  return work;
}

/** `Promise.all`, but it waits for the rest when one fails, so that what they read still counts. */
export async function all(work: Array<Promise<unknown>>): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}
