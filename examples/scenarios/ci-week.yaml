# Run it with: npx cdk-scale-in simulate THIS-FILE --html report.html
version: 1
name: A week of CI runners, one job an instance
duration: 7d
seed: 1

group:
  zones: [a, b, c]
  minCapacity: 3
  maxCapacity: 150
  launchTime: 2m          # from launch to the first job

scaling:
  targetUtilization: 70%  # of job slots, queued jobs included
  scaleInAfter: 15m

jobs:
  # For your own jobs, put "trace: jobs.csv" in place of count, duration, byHour and byWeekday.
  count: 10000
  duration: { median: 12m, p95: 1h, max: 6h }
  byHour: [1, 1, 1, 1, 1, 1, 2, 4, 7, 10, 10, 9, 6, 8, 10, 10, 9, 7, 4, 3, 2, 2, 1, 1]
  byWeekday: [10, 10, 10, 10, 8, 2, 2]
  cpu: { min: 10%, max: 90% }
  perInstance: 1
  placement: spread       # or random, or pack; it matters when an instance runs several jobs
  retry: true             # a killed job runs again

events:
  # A new machine image goes out on Wednesday afternoon.
  - at: 2d 14h
    launchFrom: newVersion
    instanceRefresh: { minHealthyPercentage: 90 }

policies:
  - Default
  - name: Scale-in protection
    protectWhileBusy: true
  - name: Fewest leases
    workLeases: { stopCommand: 2s }  # how long the command takes to stop the worker
    prefer: [{ lowest: leases }]
  # The rules of your own app, after "cdk synth":
  # - name: Ours
  #   cdk: cdk.out
