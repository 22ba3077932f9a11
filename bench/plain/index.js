// The baseline: what a user would write by hand, least CPU first, on the unbundled SDK that Lambda provides.
const { CloudWatchClient, GetMetricDataCommand } = require('@aws-sdk/client-cloudwatch');
const client = new CloudWatchClient({});

exports.handler = async ({ Instances, CapacityToTerminate }) => {
  const cpu = [];
  for (let from = 0; from < Instances.length; from += 500) {
    const { MetricDataResults } = await client.send(
      new GetMetricDataCommand({
        StartTime: new Date(Date.now() - 6e5),
        EndTime: new Date(),
        MetricDataQueries: Instances.slice(from, from + 500).map(({ InstanceId }, n) => ({
          Id: `m${from + n}`,
          MetricStat: {
            Metric: {
              Namespace: 'AWS/EC2',
              MetricName: 'CPUUtilization',
              Dimensions: [{ Name: 'InstanceId', Value: InstanceId }],
            },
            Period: 300,
            Stat: 'Average',
          },
        })),
      }),
    );
    for (const { Id, Values } of MetricDataResults) {
      cpu.push([Values[0] ?? Infinity, Instances[Id.slice(1)].InstanceId]);
    }
  }
  return { InstanceIDs: cpu.sort((a, b) => a[0] - b[0]).slice(0, CapacityToTerminate[0].Capacity).map(([, id]) => id) };
};
