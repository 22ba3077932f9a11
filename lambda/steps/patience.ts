/** How long the steps that watch a cluster or a signal wait for things. */

/** An instance that was only just launched may still join its cluster, and take work. */
export const JOIN_GRACE_MS = 60_000;

/** A wait that shows no sign of moving for this long is reported as stalled. */
export const STALLED_AFTER_MS = 600_000;
