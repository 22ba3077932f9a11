import type { Random } from '../random';
import type { JobsEntry } from '../scenario/schema';
import type { Instance } from './instance';

/** The lowest rank gets the next job. */
const RANK_PER_JOB = { random: 0, spread: 1, pack: -1 };

/** The instances that can take a job, kept so that choosing one costs the same in a fleet of any size. */
export class FreeSlots {
  private readonly byRank = new Map<number, Instance[]>();
  private readonly places = new Map<Instance, { rank: number; index: number }>();

  constructor(private readonly placement: JobsEntry['placement'], private readonly random: Random) {}

  public get any(): boolean {
    return this.places.size > 0;
  }

  public choose(): Instance {
    let lowest = Infinity;
    for (const rank of this.byRank.keys()) lowest = Math.min(lowest, rank);
    const equals = this.byRank.get(lowest)!;
    return equals[Math.floor(this.random() * equals.length)];
  }

  public update(instance: Instance, isFree: boolean): void {
    this.remove(instance);
    if (!isFree) return;
    const rank = RANK_PER_JOB[this.placement] * instance.runs.size / instance.weight;
    this.places.set(instance, { rank, index: this.byRank.getOrInsert(rank, []).push(instance) - 1 });
  }

  private remove(instance: Instance): void {
    const place = this.places.get(instance);
    if (!place) return;
    const equals = this.byRank.get(place.rank)!;
    const last = equals.pop()!;
    if (last !== instance) {
      equals[place.index] = last;
      this.places.set(last, place);
    }
    this.places.delete(instance);
    if (equals.length === 0) this.byRank.delete(place.rank);
  }
}
