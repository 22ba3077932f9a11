/** An outcome as one row for each instance, and as text. */
import { ON_DEMAND, type Request } from '../../src/core/request';
import type { Fact } from '../../src/core/signal-settings';
import { table } from '../table';
import { counted, duration } from '../terminal';
import type { Listed } from './members';
import type { Outcome } from './outcome';

export interface Row extends Pick<Listed, 'id' | 'zone' | 'type' | 'market' | 'inService'> {
  readonly offered: boolean;
  readonly verdict: string;
  readonly reason: string;
  /** By the signal's name. One that was not read is absent. */
  readonly facts: Record<string, Fact | undefined>;
}

/** Those that go come first, and those that Auto Scaling does not offer last. */
const ORDER = [
  'chosen',
  'tied',
  'over-budget',
  'not-needed',
  'offered',
  'not-named',
  'avoided',
  'unavailable',
  'protected',
  'not-examined',
  'not-offered',
];
/** A longer list would scroll the answer away, so it shows a few of each kind. */
const LONG_LIST = 60;
const OF_EACH_KIND = 8;

const kindOf = ({ verdict, reason }: Row) => `${verdict}\n${reason}`;

export function rowsOf({ verdicts, signals }: Outcome, listed: readonly Listed[], request: Request): Row[] {
  const offered = new Set(request.candidates.map(({ id }) => id));
  const judged = new Set(verdicts.map(({ id }) => id));
  const byId = new Map(listed.map((instance) => [instance.id, instance]));
  const others = listed.filter(({ id }) => !judged.has(id))
    .map(({ id, barred }) => ({ id, verdict: 'not-offered', reason: barred ?? 'Auto Scaling asks for others first' }));
  const sorted = [...verdicts, ...others].sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict));
  return sorted.map(({ id, verdict, reason }) => {
    // An instance can join the group between two reads of it.
    const { zone = '', type = '', market = '', inService = true } = byId.get(id) ?? {};
    const facts = Object.fromEntries(signals.map((signal) => [signal.name, signal.facts.get(id)]));
    return { id, zone, type, market, inService, offered: offered.has(id), verdict, reason, facts };
  });
}

const showMarket = (market: string) => (market === ON_DEMAND ? 'on-demand' : market);

function showFact(fact: Fact | undefined, kind: string): string {
  if (typeof fact !== 'number') return fact ?? '-';
  if (kind === 'hold') return fact ? 'yes' : 'no';
  return kind === 'age' ? duration(fact * 1000) : String(Number.isInteger(fact) ? fact : Number(fact.toPrecision(5)));
}

export function describeRequest({ cause, asked, candidates }: Request): string {
  const pools = asked.map(({ capacity, market, zone }) => `${capacity} ${showMarket(market)} in ${zone}`).join(', ');
  return `${cause} of ${pools || 'nothing'}, from ${counted(candidates.length, 'candidate')}`;
}

/** The table of instances, and on a large group the count of each verdict. */
export function listing(rows: readonly Row[], { signals }: Outcome, all: boolean): string[] {
  const counts = new Map<string, number>();
  const few = rows.filter((row) => {
    const count = (counts.get(kindOf(row)) ?? 0) + 1;
    counts.set(kindOf(row), count);
    return count <= OF_EACH_KIND;
  });
  const shown = all || rows.length <= LONG_LIST ? rows : few;
  const factColumns = signals.map(({ name }) => ({ title: name, align: 'right' as const }));
  const lines = table(
    ['INSTANCE', 'ZONE', 'MARKET', ...factColumns, 'VERDICT', 'REASON'],
    shown.map(({ id, zone, market, facts, verdict, reason }) =>
      [id, zone, showMarket(market), ...signals.map(({ name, kind }) => showFact(facts[name], kind)), verdict, reason]),
  );
  if (rows.length <= LONG_LIST) return lines;
  const tally = [...counts].map(([kind, count]) => [count.toLocaleString('en-US'), ...kind.split(/\n(.*)/s, 2)]);
  return [
    ...lines,
    ...(shown.length < rows.length ? [`... and ${counted(rows.length - shown.length, 'more instance')}; --all lists them.`] : []),
    '',
    ...table([{ title: 'COUNT', align: 'right' }, 'VERDICT', 'REASON'], tally),
  ];
}
