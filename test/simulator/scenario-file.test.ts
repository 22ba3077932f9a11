import * as path from 'node:path';
import * as fc from 'fast-check';
import { parse } from 'yaml';
import { isCliError } from '../../cli/errors';
import { simulate } from '../../cli/simulator/model/outcome';
import { loadScenario, scenarioFromText } from '../../cli/simulator/scenario/load';
import { formatLength, parseLength } from '../../cli/simulator/time';
import { folder, save } from './harness';

const SCENARIO = `version: 1
name: Café runners
duration: 6h
group:
  zones: [a, b]
  minCapacity: 1
  maxCapacity: 20
  instances:
    - tags: { keep: no, cost: 010 }
scaling:
  targetUtilization: 70%
jobs:
  count: 50
  duration: 12m
events:
  - at: 1h
    instanceRefresh:
policies:
  - Default
  - name: Ours
    workLeases: true
    protect:
      - leased
      - tagged: keep
    prefer: [{ lowest: cpu }]
`;

const read = (text: string) => scenarioFromText(text, 'week.yaml', folder);

test('a scenario saved by the first release has the same rules, and gives Default the same figures', async () => {
  const scenario = await loadScenario(path.join(__dirname, 'first-release.yaml'));
  expect(scenario.contenders).toMatchObject([
    { terminationPolicies: ['Default'] },
    { terminationPolicies: ['OldestInstance'] },
    { rules: { signals: [{ name: 'CPUUtilization' }], protect: [], prefer: [{ order: 'lowest', signal: 0 }] } },
    {
      rules: { signals: [{ kind: 'leases' }], protect: [{ test: 'above', limit: 0, causes: ['SCALE_IN'] }] },
      drain: { timeout: 48 * 3600, steps: [{ kind: 'awaitLeases' }], stopTime: undefined },
    },
  ]);
  const { jobsKilled, instanceHours } = await simulate(scenario, scenario.contenders[0]);
  expect([jobsKilled, Math.round(instanceHours)]).toEqual([866, 5004]);
});

test('tag values stay as they were typed', async () => {
  expect((await read(SCENARIO)).group.instances[0].tags).toEqual({ keep: 'no', cost: '010' });
});

test.each<[string, (text: string) => string | Buffer]>([
  ['with Windows line ends and a byte order mark', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['with old Mac line ends', (text) => text.replaceAll('\n', '\r')],
  ['as UTF-16, as PowerShell redirects it', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['with no-break spaces from a web page', (text) => text.replaceAll(': ', ':\u00a0')],
  [
    'with other spellings of its values',
    (text) => text.replace('6h', '360 Minutes').replace('70%', '"70"').replace('true', 'Yes').replace('cpu', 'CPU'),
  ],
  ['with an anchor and a merge', (text) => text.replace('  minCapacity: 1\n', '  <<: &sizes { minCapacity: 1 }\n')],
  [
    'as JSON indented with tabs',
    (text) => JSON.stringify(parse(text.replace('010', '"010"').replace('Refresh:', 'Refresh: {}')), undefined, '\t'),
  ],
])('a scenario saved %s reads the same', async (_, change) => {
  expect(await loadScenario(save('week.yaml', change(SCENARIO)))).toEqual(await read(SCENARIO));
});

test.each([
  ['version: 1', 'version: 2\nnovelty: 1', 'line 1: version is "2". Give 1, the only version'],
  ['version: 1\n', '', 'line 1: version is missing'],
  ['duration: 6h', 'duration: 6', 'line 3: duration is "6". Give a length of time with its unit'],
  ['duration: 6h', 'duration: 93d', 'line 3: duration is "93d". Give a length of time with its unit, such as 90s, 15m, 1h30m or 7d, from 1m to 92d.'],
  ['maxCapacity', 'maxSize', 'line 7: group.maxSize is not a known field. The fields here are zones, minCapacity, maxCapacity'],
  ['  maxCapacity: 20\n', '', 'line 4: group.maxCapacity is missing'],
  ['maxCapacity: 20', 'maxCapacity: 10001', 'line 7: group.maxCapacity is "10001". Give a whole number from 1 to 10,000.'],
  ['maxCapacity: 20', 'maxCapacity: 1.000', 'line 7: group.maxCapacity is "1.000"'],
  ['minCapacity: 1', 'minCapacity: 21', 'line 4: group has a minCapacity of 21, over the maxCapacity of 20'],
  ['[a, b]', '[a, a]', 'line 5: group.zones[1] repeats "a"'],
  ['[a, b]', 'a', 'line 5: group.zones is "a". Give a list of 1 to 12 entries'],
  ['- tags', '- zone: c\n      tags', 'line 9: group.instances[0].zone is "c", which the group does not have. Give one of a, b.'],
  ['70%', '0.7', 'line 11: scaling.targetUtilization is "0.7". Give a percentage from 1 to 100'],
  ['count: 50', 'count: 2000001', 'line 13: jobs.count is "2000001". Give a whole number from 0 to 2,000,000'],
  ['count: 50', 'trace: jobs.csv', 'line 14: jobs.duration is for generated jobs'],
  ['count: 50\n  duration: 12m', 'trace: absent.csv', 'line 13: jobs.trace cannot be used. Cannot read'],
  ['duration: 12m', 'duration: { median: 12m, p95: 1m }', 'line 14: jobs.duration.p95 is under the median'],
  ['count: 50', 'count: 50\n  byWeekday: [0, 1, 1, 1, 1, 1, 1]', 'line 12: jobs has byHour and byWeekday that leave no hour'],
  ['at: 1h', 'at: 6h', 'line 16: events[0].at is 6h, and the scenario ends at 6h'],
  ['instanceRefresh:', 'desiredCapacity: 21', 'line 17: events[0].desiredCapacity is 21. Give a number from 1 to 20'],
  ['- Default', '- Oldest', 'line 19: policies[0].terminationPolicies[0] is "Oldest". Give one of Default, AllocationStrategy'],
  ['name: Ours', 'name: Default', 'line 20: policies[1] repeats "Default"'],
  ['name: Ours', 'name: Ours\n    terminationPolicies: [Default, OldestInstance]', 'line 21: policies[1].terminationPolicies has Default ahead of another'],
  ['    workLeases: true\n', '', 'line 22: policies[1].protect[0] reads leases, and this policy has none'],
  ['tagged: keep', 'above: cpu', 'line 24: policies[1].protect[1].limit is missing'],
  ['tagged: keep', '{ tagged: keep, youngerThan: 5m }', 'line 24: policies[1].protect[1].youngerThan does not go with tagged'],
  ['tagged: keep', 'during: { start: "09:00", end: "17:00", timeZone: Berlin }', 'line 24: policies[1].protect[1].during.timeZone is "Berlin"'],
  ['    prefer:', '    avoid: [during: { start: "09:00", end: "17:00" }]\n    prefer:', 'line 25: policies[1].avoid[0].during is a window, which holds every instance alike'],
  ['workLeases: true', 'workLeases: { stopCommand: systemctl stop }', 'line 21: policies[1].workLeases.stopCommand is "systemctl stop". Give a length of time'],
  ['lowest: cpu', 'lowest: age, period: 1m', 'line 25: policies[1].prefer[0].period does not go with the age signal'],
  ['workLeases: true', 'cdk: cdk.out', 'line 22: policies[1].protect does not go with cdk'],
  ['  minCapacity', '\tminCapacity', 'line 6: Tabs are not allowed as indentation'],
  ['duration: 6h', 'duration: 6h\nduration: 7h', 'line 4: Map keys must be unique, at "duration: 7h"'],
  ['version: 1', '// mine\nversion: 1', 'line 1: Implicit keys need to be on a single line, at "// mine". A scenario is one YAML or JSON document, and its comments begin with #'],
  ['policies:', '---\npolicies:', 'line 18: A second document begins'],
  [SCENARIO, '', 'line 1: the scenario is empty. Run "cdk-scale-in simulate --example"'],
])('case %#: the error names the file, the line and the field', async (before, after, message) => {
  await expect(read(SCENARIO.replace(before, after))).rejects.toThrow(`week.yaml, ${message}`);
});

test('a file over the limit is refused unread, and so are aliases that multiply', async () => {
  await expect(loadScenario(save('large.yaml', `${SCENARIO}#${'x'.repeat(250_000)}`))).rejects.toThrow(
    'large.yaml is over the limit of 0.25 MB',
  );
  const levels = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`);
  await expect(read(['l0: &l0 x', ...levels].join('\n'))).rejects.toThrow(/week.yaml: Excessive alias count/);
});

test('a scenario with a slip anywhere is read, or gets a one-line error with a line number', () =>
  fc.assert(
    fc.property(
      fc.nat(SCENARIO.length),
      fc.nat(12),
      fc.constantFrom('', ' ', '\n', ':', '-', '{', '[', '"', '0', '#', '? ', 'constructor'),
      async (at, cut, text) => {
        const outcome = await read(SCENARIO.slice(0, at) + text + SCENARIO.slice(at + cut)).catch((error) => error);
        if (outcome.contenders) return;
        expect([isCliError(outcome), outcome.message]).toEqual([
          true,
          expect.stringMatching(/^week\.yaml, line \d+: /),
        ]);
      },
    ),
    { seed: 5, numRuns: 400 },
  ));

test('a length of under an hour reads back as it is printed', () => fc.assert(
  fc.property(fc.nat(3599), (seconds) => parseLength(formatLength(seconds * 1000)) === seconds * 1000),
  { seed: 5 },
));
