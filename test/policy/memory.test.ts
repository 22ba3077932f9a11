/** What one call leaves for the next, and what it must not. */
import { autoScaling } from '../stand-in/auto-scaling';
import { ec2, ec2State } from '../stand-in/ec2';
import { policyRequest } from '../stand-in/request';
import { StandIn } from '../stand-in/server';
import { TOO_LATE, VirtualPolicy } from './virtual-policy';

const KEEP = { tags: { keep: 'yes' } };
let aws: StandIn;
let policy: VirtualPolicy;
beforeEach(() => {
  aws = new StandIn([autoScaling, ec2]);
  const protect = [{ test: 'above', signal: 0, limit: 0 } as const];
  policy = new VirtualPolicy({ signals: [{ kind: 'hold', key: 'keep' }], protect, prefer: [] }, aws);
});

/** Zone `a` is asked, and only zone `b` has an instance that may go. */
function twoZones() {
  const [home, other] = [aws.account.launch({ zone: 'a', ...KEEP }), aws.account.launch({ zone: 'b' })];
  const failHome = (fault) => (aws.fault = ({ input }) => (input.InstanceId?.includes(home.id) ? fault : undefined));
  const isMoved = async () => (await policy.call(policyRequest([home, other], 1))).ids.includes(other.id);
  return { failHome, isMoved };
}

test('an instance that was found protected, and is too late in this call, still counts as protected', async () => {
  const { failHome, isMoved } = twoZones();
  await isMoved();
  failHome(TOO_LATE);
  // Longer than anything is kept that is not renewed.
  for (let call = 0; call < 30; call++) expect(await isMoved()).toBe(true);
});

test('after a pause of five minutes, it no longer does', async () => {
  const { failHome, isMoved } = twoZones();
  await isMoved();
  await aws.clock!.run(300);
  failHome(TOO_LATE);
  expect(await isMoved()).toBe(false);
});

test('an instance that could never be read is not remembered as protected', async () => {
  const { failHome, isMoved } = twoZones();
  failHome('denied');
  await isMoved();
  failHome(TOO_LATE);
  expect(await isMoved()).toBe(false);
});

test('a member that an earlier call listed does not go once it has scale-in protection', async () => {
  const request = policyRequest([aws.account.launch({ zone: 'a', ...KEEP })], 1);
  const member = aws.account.launch({ zone: 'b', ...KEEP });
  await policy.call(request);
  Object.assign(member, { tags: {}, protectedFromScaleIn: true });
  expect((await policy.call(request)).ids).toEqual([]);
  aws.fault = ({ service }) => (service === 'autoscaling' ? TOO_LATE : undefined);
  expect((await policy.call(request)).ids).toEqual([]);
});

test('a zone in which EC2 hangs does not use up the requests of the others', async () => {
  const fleet = Array.from({ length: 9500 }, () => aws.account.launch({ zone: 'a' }));
  fleet.push(...Array.from({ length: 300 }, (_, n) => aws.account.launch({ zone: 'b', ...(n < 299 && KEEP) })));
  aws.fault = ({ input }) => (aws.account.instances.get(input.InstanceId?.[0])?.zone === 'a' ? TOO_LATE : undefined);
  const request = policyRequest(fleet, [{ zone: 'a', capacity: 1 }, { zone: 'b', capacity: 1 }]);
  expect(await policy.callUntilNamed(request, 5)).toEqual({ ids: [fleet.at(-1)!.id], calls: 2 });
});

test.each([[1300, 50], [1348, 0]])('a reply of 200 KB that comes after %i ms releases %i', async (latency, count) => {
  const fleet = Array.from({ length: 50 }, () => aws.account.launch());
  Object.assign(aws.account.state(ec2State), { lean: false, msPerId: 0 });
  aws.latency = latency;
  expect((await policy.call(policyRequest(fleet, 1))).ids).toHaveLength(count);
});
